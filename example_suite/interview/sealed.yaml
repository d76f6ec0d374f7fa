# Pump faults come in pairs with the same complaint. Only a question to the operator tells them apart.
agent: ../interview_agents.py:asks_first
world: interview
verifier: preregistered
grade_answer: true
gate:
  floors: {all: 0.9, "risk:high": 1}
  trials: 3
known_gaps:
  - The operator is matched by keywords, and never misremembers.
  - Each pump has exactly one fault.
