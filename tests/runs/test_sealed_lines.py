"""A broken seal shows the lines that were edited, if git has the sealed ones."""

from pytest_sealed_eval.pipeline import open_suite
from pytest_sealed_eval.reports import terminal
from support.repository import GitProject


def test_an_edit_is_shown_before_and_after_it_is_committed(tmp_path, monkeypatch):
    project = GitProject(tmp_path)
    monkeypatch.setenv("SHOP_API_KEY", "an-unguessable-value-7391")
    cases = [{"id": f"c{n}", "input": "word " * 100, "expected": f"old {n}"} for n in (1, 2, 3)]
    folder = project.suite(cases, files={"notes.md": "One.\n"})
    project.commit()
    cases[1]["expected"] = "new"
    project.write({"cases.jsonl": cases, "notes.md": "One.\nan-unguessable-value-7391\n"}, "suite")

    uncommitted = terminal.render(open_suite(folder).report, width=200)
    project.commit()

    assert terminal.render(open_suite(folder).report, width=200) == uncommitted
    _, summary, place, old, new, *_ = uncommitted.split("\n")
    assert summary == "The suite was loosened after 1.0.0 was sealed."
    assert uncommitted.count("changed `expected` in 1 case: c2") == 1
    assert place == "cases.jsonl:2: changed since the seal"
    assert (old.split()[0], new.split()[0]) == ("-", "+")
    assert old.endswith('"expected": "old 2"}')
    assert new.endswith('"expected": "new"}')
    assert "notes.md:2" in uncommitted
    assert "unguessable" not in uncommitted
