"""Keeping files from a process and from all that it starts. It is no defence against hostile code."""
