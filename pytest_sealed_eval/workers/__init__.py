"""The processes that run agents, worlds and verifiers."""
