"""How the edits in a workspace are shown."""

import pytest

from pytest_sealed_eval.reports.diffs import file_diff
from pytest_sealed_eval.reports.trials import case_panels
from support.reported import reported, trial


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("a\r\nb\r\n", "a\r\nc\r\n", ["-b", "+c"]),
        ("a\r\n", "a\n", ["-a\r", "+a"]),
        ("a\n", "a", ["-a", "+a   (no newline at the end)"]),
        ("", "a\n", ["+a"]),
    ],
)
def test_line_ends_show_only_if_they_changed(before, after, changed):
    _, lines = file_diff(before, after, 100, 100)
    assert [line for line in lines if line[0] in "+-"] == changed


def test_a_long_line_is_cut_around_its_change_and_a_long_diff_counts_the_rest():
    _, (_, removed, added) = file_diff(f"{'x' * 5000}old{'y' * 5000}\n", f"{'x' * 5000}new{'y' * 5000}\n", 100, 100)
    assert ("xoldy" in removed, "xnewy" in added, len(added) < 200) == (True, True, True)
    totals, lines = file_diff("", "a\n" * 50, 3, 100)
    assert (totals, lines[1:]) == ("+50 -0", ["+a", "+a", "... and 48 more lines"])


def test_modes_links_folders_and_commits_are_named(tmp_path):
    after = {
        ".git": {"repository": {"HEAD": "never shown"}},
        "key": {"mode": "600"},
        "latest": {"link": "v2"},
        "logo": {"base64": "/w=="},
        "out": {"folder": True},
        "run": {"text": "ls\n", "mode": "755"},
    }
    _, run = reported(tmp_path, {"a": [trial(after=after)]}, world="workspace", floors={"all": 1})
    _, panel = case_panels(run, "a", None, 2000)
    assert panel.rows[:6] == (
        ("changed", ".git (commits or other git data)"),
        ("changed", "key (mode 600)"),
        ("linked", "latest -> v2"),
        ("wrote", "logo\n  (not text)"),
        ("folder", "out"),
        ("wrote", "run (mode 755)\n  ls"),
    )


def test_edits_far_apart_in_a_very_long_file_are_all_found():
    old = [f"line {n}\n" for n in range(9000)]
    new = [*old[:10], "added\n", *old[10:1998], *old[2001:8000], "changed\n", *old[8001:]]
    totals, lines = file_diff("".join(old), "".join(new), 100, 100)
    assert totals == "+2 -4"
    assert [line for line in lines if line[0] == "@"] == [
        "@@ -8,6 +8,7 @@",
        "@@ -1996,9 +1997,6 @@",
        "@@ -7998,7 +7996,7 @@",
    ]
