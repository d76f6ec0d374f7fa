"""Choosing the mechanism of confinement in a test."""

import sys

import pytest

from pytest_sealed_eval.core.confinement.mechanisms import best_mechanism


def require(mechanism):
    """Skip the test unless this machine has the mechanism."""
    if sys.platform != "linux":
        pytest.skip("confinement needs Linux")
    from pytest_sealed_eval.core.confinement import landlock

    if not {"namespace": best_mechanism() == "namespace", "landlock": landlock.is_available(), "none": True}[mechanism]:
        pytest.skip(f"this machine has no {mechanism}")
