"""A world's states: how they are copied, compared and kept."""
