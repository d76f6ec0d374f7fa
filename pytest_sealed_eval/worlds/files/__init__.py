"""A workspace's files: as data in `trees.py`, on the disk in `copies.py`, and as a state in `changes.py`."""
