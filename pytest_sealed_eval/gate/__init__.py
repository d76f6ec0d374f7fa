"""Pure functions from the measurements of trials to a decision."""
