"""Variations on references, which find what a verifier is blind to."""
