"""A set's order is noticed also where the set goes by another name."""

import pytest

from pytest_sealed_eval.workers.forking.hash_order import uses_hash_order


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from rules import TOPICS as topics\nprompt = ', '.join(topics)", True),
        ("import rules\nrules.first({'a', 'b'})", True),
        ("import rules\nfound = set(words)\nrules.first(items=found)", True),
        ("for key in old.keys() & new: pass", True),
        ("import rules\nrules.first(['a'], {'b'})", False),
    ],
)
def test_a_set_is_followed_through_an_alias_or_an_argument(tmp_path, source, expected):
    rules = "TOPICS = {'a', 'b'}\ndef first(items, skipped=()):\n    return [x for x in items if x not in skipped][0]"
    (tmp_path / "rules.py").write_text(rules)
    (tmp_path / "agent.py").write_text(source)
    assert uses_hash_order(tmp_path / "agent.py", tmp_path / "rules.py") is expected
