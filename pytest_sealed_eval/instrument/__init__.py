"""A suite's world and verifier, ready to play attempts and grade records."""
