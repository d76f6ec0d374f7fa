"""A small coding task, for tests of the `workspace` argument."""

import pytest

BUGGY, FIXED = "def double(n):\n    return n + 2\n", "def double(n):\n    return 2 * n\n"
FIXTURE = {"calc.py": BUGGY, "tests/test_seen.py": "import calc\ndef test_two():\n    assert calc.double(2) == 4\n"}
HIDDEN = {"tests/test_hidden.py": "from calc import *\ndef test_three():\n    assert double(3) == 6\n"}
THREE = "tests/test_hidden.py::test_three"


def failure(submission, hidden=HIDDEN, **options):
    with pytest.raises(AssertionError) as caught:
        submission.assert_tests_pass(hidden, **options)
    return str(caught.value)
