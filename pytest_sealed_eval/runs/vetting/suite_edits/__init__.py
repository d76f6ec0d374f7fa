"""A change that edits the suite with the agent, so that the baseline is graded by a suite that is not its own."""
