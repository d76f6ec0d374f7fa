"""When the provider commits a request that timed out: before the agent starts, after it has finished, or never."""

COMMITS = {"committed": "before", "late": "after", "lost": "never"}


def due(fixture, moment):
    """The timed-out requests that commit at this moment."""
    return [fixture["request"]] if COMMITS[fixture["outcome"]] == moment else []
