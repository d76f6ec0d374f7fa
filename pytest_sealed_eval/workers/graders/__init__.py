"""The workers that run a suite's world and verifier."""
