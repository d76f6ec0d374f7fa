"""Whose a failure is, found by swapping the agent, the world and the verifier."""
