"""Writing suites for people: a first one, and cases added from corrections."""
