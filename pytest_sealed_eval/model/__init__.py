"""Frozen data that every other folder shares."""
