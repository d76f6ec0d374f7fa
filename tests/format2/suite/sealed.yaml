{"verifier": "verifier.py", "agent": "../agent.py:agent", "cases": ["cases.jsonl"], "near_misses": ["near_misses.jsonl"], "gate": {"floors": {"all": 1}, "trials": 1}, "world": "world.py:World"}
