"""Checks that are written as data, under `assert`. `kinds.py` has their table."""

from ..assert_messages import rewrite_asserts as rewrite_asserts
