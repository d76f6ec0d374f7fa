{"verifier": "exact", "agent": "../agent.py:agent", "cases": ["cases.jsonl"], "near_misses": ["near_misses.jsonl"], "gate": {"floors": {"all": 0.25}, "trials": 1}}
