"""Adding a section to reports."""

from pytest_sealed_eval.reports import markdown, terminal
from pytest_sealed_eval.reports.blocks import Note
from pytest_sealed_eval.reports.html import page
from pytest_sealed_eval.reports.sections import registry
from support.reported import reported


def test_a_listed_section_shows_once_in_every_format_of_a_refusal_and_an_empty_one_in_none(tmp_path, monkeypatch):
    report, _ = reported(tmp_path, {"a": "0"}, floors={"all": 1})
    added = registry.Section("Weather", lambda report, most: [Note(f"Sunny over {report.name}")])
    empty = registry.Section("Tides", lambda report, most: [])
    monkeypatch.setattr(registry, "SECTIONS", (*registry.SECTIONS, added, empty))
    titled = [markdown.render([report]), page.render([report], {})]
    for text in (terminal.render(report), terminal.render(report, verbose=True), *titled):
        assert text.count("Sunny over demo") == 1
        assert text.count("candidate.py:agent") == 1
        assert "Tides" not in text
    assert all("Weather" in text for text in titled)


def test_a_check_that_only_the_candidate_reached_has_no_rate_for_the_baseline(project):
    cases = [{"id": id, "input": id, "assert": [{"contains": id, "name": f"says-{id}"}]} for id in "ab"]
    agent = """
        def agent(input):
            return "b"

        def earlier(input):
            return {"a": "a"}[input]
        """
    settings = {"agent": "../agent.py:agent", "gate": {"trials": 1}}
    project.suite(cases, [{"case": "a", "answer": "x"}], agent, files={"sealed.yaml": settings})

    result = project.pytest("--sealed-baseline=agent.py:earlier", "-v")

    rows = [line.split() for line in result.out.splitlines()]
    assert ["says-a", "judgment", "100%", "0%", "1"] in rows, result
    assert ["says-b", "judgment", "100%", "0"] in rows
