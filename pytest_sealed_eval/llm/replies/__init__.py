"""Replies that trials share: within a run through `reservations.py`, and between runs through `store.py`."""
