"""The value that a reply commits to. `statements.py` finds where it is stated, and each other file reads one kind."""
