agent: ../till_agents.py:agent
world: world.py:Till
verifier: verifier.py
gate:
  floors: {all: 1}
  trials: 1
known_gaps: [Only dollars]
