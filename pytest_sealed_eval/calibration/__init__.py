"""What a suite must show before its results count.

Start at `calibrate.py`. It grades the `known` examples, replays the `degenerates` and tries the
`probes`. `audit.py` then puts the degenerate agents through the gate.
"""
