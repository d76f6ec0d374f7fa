"""Replies that trials share: within a run through `claims.py`, and between runs through `store.py`."""
