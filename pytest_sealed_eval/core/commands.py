"""The commands of `sealed`, which `cli/` runs and `reports/` recognises in text."""

import shlex

COMMANDS = {
    "init": "write a small suite and an agent to start from",
    "seal": "test a suite's verifier, then record its files in sealed.lock",
    "check": "say whether a suite was edited since it was sealed",
    "audit": "find wrong answers that a verifier would pass; writes nothing",
    "retire": "record that a suite is given up, so that it can be deleted",
    "show": "show a stored run, or one of its trials step by step",
    "log": "list past runs with their verdicts, pass rates, scores, cost and time",
    "prune": "delete old runs, but none that is still needed",
    "report": "write the report of a stored run",
    "add": "turn a stored trial, or human corrections, into cases",
    "why": "find out whether a failure is the agent's, the world's or the verifier's",
    "claims": "say which statements in claims.yaml still hold, and what to run next",
    "ledger": "verify the record of past verdicts, and make and score predictions",
}
"""Each with its line of help. `cli/` has a module of the same name."""


def seal_command(path: str, reason: str | None = None, *, loosen: bool = False) -> str:
    """The command that seals the suite at `path`, with a stand-in for the reason if none is given."""
    message = shlex.quote(reason) if reason else '"why"'
    return f"sealed seal {shlex.quote(path)} -m {message}" + (" --loosen" if loosen else "")
