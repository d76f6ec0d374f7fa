"""Tools, snapshots and the built-in worlds."""
