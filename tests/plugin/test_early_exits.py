"""A `conftest.py` that ends the run politely, as when a key is missing, releases nothing."""

import pytest


@pytest.mark.parametrize(
    ("conftest", "code"),
    [
        ("def pytest_configure(): pytest.exit('no key', returncode=0)", 12),
        ("def pytest_sessionstart(): pytest.exit('no key', returncode=0)", 12),
        ("def pytest_sessionfinish(): pytest.exit('done', returncode=0)", 10),
        ("sys.exit(0)", 4),
    ],
)
def test_only_a_release_exits_0(project, conftest, code):
    project.suite(agent="def agent(input): return 'wrong'")
    project.write({"conftest.py": f"import sys, pytest\n{conftest}"})
    assert project.pytest().code == code
