"""Whether this machine lets a worker see what a command opens."""

import os
import sys
from functools import cache

import pytest


@cache
def can_trace():
    if sys.platform != "linux":
        return False
    from pytest_sealed_eval.core.confinement.mechanisms import best_mechanism
    from pytest_sealed_eval.workers.tracing.seccomp import prepare_filter

    install = prepare_filter(may_drop_privileges=True)
    if install is None or best_mechanism() == "none":
        return False
    if (child := os.fork()) == 0:
        try:
            install()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


needs_tracing = pytest.mark.skipif(not can_trace(), reason="this machine cannot trace commands")
