"""Pure functions from outcomes to a decision."""
