"""Probes: variations on references, which find what a verifier does not look at.

`table.py` lists every kind, and `kinds/` makes them. `probing.py` replays and grades them, `sifting.py`
sets aside the verdicts that say nothing, and `survivors.py` reports those that the verifier got wrong.
"""
