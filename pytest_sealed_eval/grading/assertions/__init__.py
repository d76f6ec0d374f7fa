"""Checks that are written as data, under `assert`. `kinds.py` has their table."""
