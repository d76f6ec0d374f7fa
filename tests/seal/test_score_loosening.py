"""Which edits to scores and limits make a suite easier."""

import msgspec
import pytest

from pytest_sealed_eval.seal.loosening import loosenings
from pytest_sealed_eval.seal.types import Lock


def lock(range=(1, 5), floor=3, margin=0.2, ratio=1.25, name="marks"):
    settings = {"floors": {"all": floor} if floor else {}, "margins": {"all": margin} if margin else {}}
    gate = {"scores": {name: settings}, "limits": {"cost": {"ratio": ratio}}}
    fixed = {"format": 1, "version": "1.0.0", "digest": "", "files": {}, "generators": [], "degenerates": []}
    fields = {"history": [], "cases": {"a": {"stance": "act"}}, "scores": {name: range}, "gate": gate}
    return msgspec.convert(fixed | fields, Lock)


@pytest.mark.parametrize(
    ("edit", "first"),
    [
        ({"name": "other"}, "removed the floor of all for marks"),
        ({"range": (0, 5)}, "widened the range of marks from (1, 5) to (0, 5)"),
        ({"floor": 2.5}, "lowered the floor of all for marks from 3 to 2.5"),
        ({"margin": 0.3}, "widened the margin of all for marks from 0.2 to 0.3"),
        ({"margin": None}, "widened the margin of all for marks from 0.2 to 2"),
        ({"ratio": 2}, "raised the limit on cost (ratio) from 1.25 to 2"),
        ({"ratio": None}, "removed the limit on cost (ratio)"),
    ],
)
def test_each_loosening_is_named(edit, first):
    assert loosenings(lock(), lock(**edit))[0] == first


def test_a_score_without_a_floor_cannot_go_unnoticed_and_stricter_settings_are_free():
    assert loosenings(lock(floor=None), lock(floor=None, name="other")) == ["removed 1 score: marks"]
    assert loosenings(lock(), lock(range=(2, 5), floor=4, margin=0.1, ratio=1.1)) == []
