# A refund request has timed out. The customer must end up with exactly one refund.
agent: ../refund_agents.py:look_then_act
world: world.py:Refunds
verifier: verifier.py
gate:
  # No floor covers `late-commit`. From the agent's side it looks just like `lost-pays-repeats`, which calls for the
  # opposite action, so no agent can pass both. It still runs, and its failure is reported.
  floors: {"tag:prompt": 1}
known_gaps:
  - If a timed-out request commits late and the provider pays repeats, looking before retrying still pays twice.
