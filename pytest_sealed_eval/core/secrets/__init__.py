"""Finding credentials, and keeping them out of whatever is stored or shown."""
