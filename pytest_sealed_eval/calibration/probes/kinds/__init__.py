"""The functions that make probes, in a file for each subject, and what they share."""
