"""One trial inside a worker: its turns, what the agent is called with, and its model calls."""
