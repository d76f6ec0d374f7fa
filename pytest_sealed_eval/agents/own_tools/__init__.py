"""Replacing an agent's own functions by the tools of the world."""
