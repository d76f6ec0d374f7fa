"""The commands of `sealed`, which `cli/` runs and `reports/` recognises in text."""

COMMANDS = {
    "init": "write a small suite and an agent to start from",
    "seal": "calibrate and audit a suite, then write its lock",
    "check": "compare a suite's bytes with its lock",
    "audit": "calibrate and audit a suite, sealed or not, and write nothing",
    "retire": "record that a suite is given up, so that it can be deleted",
    "show": "show a stored run, or one of its trials step by step",
    "log": "list past runs with their verdicts, pass rates, scores, cost and time",
    "prune": "delete old runs, but none that is still needed",
    "report": "write the report of a stored run",
    "add": "turn a stored trial, or human corrections, into cases",
    "why": "find out whether a failure is the agent's, the world's or the verifier's",
    "claims": "say which claims still hold, and what to run next",
    "ledger": "verify the ledger, and record and score predictions",
}
"""Each with its line of help. `cli/` has a module of the same name."""
