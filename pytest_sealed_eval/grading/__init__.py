"""From a record to a grade."""
