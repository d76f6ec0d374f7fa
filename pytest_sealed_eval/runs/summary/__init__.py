"""From graded trials to the figures and findings of a report."""
