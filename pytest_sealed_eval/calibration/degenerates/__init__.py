"""Degenerate agents: agents that do not do the task, and that the gate must therefore not release.

`table.py` lists them all, and `answers.py` and `files.py` hold what they do. `results.py` replays and grades them.
"""
