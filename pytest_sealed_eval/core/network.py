"""What holds for each connection that this package opens to a model or a service."""

CONNECT_SECONDS = 5
"""A host that never picks up must be an outage before the suite's time-out makes it a failed trial."""
LOOPBACK = ("127.0.0.1", "localhost", "::1")
"""The hosts that are reached past any proxy."""
