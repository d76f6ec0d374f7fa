"""Every date is UTC's, whatever the machine's time zone."""

import json
from datetime import UTC, datetime, timedelta

import pytest

WRONG_ON_C1 = "def agent(input):\n    return str(2 * input) if input > 1 else 'no'\n"


@pytest.mark.parametrize(("zone", "days_left", "code"), [("EAST-24", 0, 0), ("WEST+24", -1, 10)])
def test_a_waiver_and_the_history_follow_utc(project, zone, days_left, code):
    today = datetime.now(UTC).date()
    project.env["TZ"] = zone
    waiver = {"reason": "known", "until": str(today + timedelta(days_left))}
    gate = {"floors": {"all": 1}, "trials": 1, "waive": {"c1": waiver}}
    folder = project.suite(agent=WRONG_ON_C1, gate=gate, seal=False)
    assert project.sealed("seal", "suite", "-m", "first").code == 0  # Only a new process heeds TZ.
    result = project.pytest("suite")
    if datetime.now(UTC).date() != today:
        pytest.skip("midnight has passed")
    assert result.code == code, result
    assert json.loads((folder / "sealed.lock").read_text())["history"][0]["date"] == str(today)
