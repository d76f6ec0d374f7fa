"""`git:REF`: an agent as it was at a commit."""
