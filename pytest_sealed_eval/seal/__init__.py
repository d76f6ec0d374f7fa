"""From a suite's bytes to its lock, and what has drifted from it."""
