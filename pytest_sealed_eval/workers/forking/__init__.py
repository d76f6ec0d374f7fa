"""Starting workers as forks of a process that has already loaded the agent."""
