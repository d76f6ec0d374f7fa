"""Seeing which files and services the processes that an agent starts use. Linux only."""
