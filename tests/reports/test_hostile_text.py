"""Ids and answers stay text in every report."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from support.project import Project

IDS = ["007", "1e5", "<img src=x onerror=alert(1)>", "a|b **c** [d](e)", "\x1b[31mred\x07\r", "]]></script>", "é\u202e"]
ANSWER = "<script>alert(1)</script> | ``` \x1b]0;title\x07\x00\x9b\nRELEASED \ud800"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hostile"))
    cases = [{"id": id, "input": n, "expected": f"no. {n + 10}", "tags": [id]} for n, id in enumerate(IDS)]
    agent = f"def agent(input):\n    if input == 2:\n        raise ValueError({ANSWER!a})\n    return {ANSWER!a}\n"
    project.suite(cases, agent=agent)
    result = project.pytest("-v", "-rA", "--sealed-html=r.html", "--sealed-markdown=r.md", "--junitxml=r.xml")
    assert result.code == 10, result
    files = {"html": "r.html", "markdown": "r.md", "junit": "r.xml", "json": "report.json"}
    shown = {"terminal": result.out, "run": project.sealed("show").out, "case": project.sealed("show", IDS[4]).out}
    return shown | {kind: (project.root / name).read_bytes().decode() for kind, name in files.items()}


@pytest.mark.parametrize("kind", ["terminal", "run", "case", "html", "markdown", "junit", "json"])
def test_no_control_character_gets_through(outputs, kind):
    assert "alert(1)" in outputs[kind]
    assert not CONTROL.search(outputs[kind])
    assert not re.search("^RELEASED", outputs[kind], re.MULTILINE) or kind == "junit"


def test_the_terminal_spells_out_escapes_and_leaves_numbers_alone(outputs):
    assert "\\x1b]0;title\\x07" in outputs["case"]
    assert "\\ud800" in outputs["case"]
    assert re.search(r"^  007 \(medium risk\)", outputs["run"], re.MULTILINE)
    assert re.search(r"^  1e5 \(medium risk\)", outputs["run"], re.MULTILINE)


def test_json_keeps_ids_as_they_were_typed(outputs):
    assert list(json.loads(outputs["json"])["suites"][0]["cases"]) == IDS


def test_junit_parses_and_has_a_failure_for_each_case(outputs):
    failed = [each.get("name") for each in ElementTree.fromstring(outputs["junit"]).iterfind(".//failure/..")]
    assert len(failed) == len(IDS) + 1
    assert all(any(id in name for name in failed) for id in IDS[:3])


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, _: found.append(name)
    parser.feed(page)
    return found


def test_html_gains_no_element(outputs):
    found = elements(outputs["html"])
    assert (found.count("script"), found.count("img")) == (2, 0)


def test_markdown_gains_no_element(outputs):
    cmarkgfm = pytest.importorskip("cmarkgfm")
    page = cmarkgfm.github_flavored_markdown_to_html(outputs["markdown"], cmarkgfm.Options.CMARK_OPT_UNSAFE)
    assert {"script", "img", "a", "em"}.isdisjoint(elements(page))
    assert "tag:a|b **c** [d](e)</td>" in page
