"""How agents did when they were recorded at commits, each in that commit's own surroundings."""
