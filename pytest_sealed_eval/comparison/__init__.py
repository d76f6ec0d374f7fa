"""Gets the gate the trials that it asks for."""
