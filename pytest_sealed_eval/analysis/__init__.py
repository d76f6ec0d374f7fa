"""Findings from graded records."""
