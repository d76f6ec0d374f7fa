"""From sealed bytes to a `Suite`."""
