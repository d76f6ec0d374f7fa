"""Probes: variations on references, which find what a verifier does not look at.

`table.py` lists every kind, and `answers.py`, `steps.py`, `states.py` and `files.py` hold the functions that make
them. `probing.py` replays and grades them, and `survivors.py` reports those that the verifier got wrong.
"""
