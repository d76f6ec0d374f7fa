"""A suite's Python files: what their text shows, and how a worker runs them."""
