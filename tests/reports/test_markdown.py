import random
import re
from html import unescape

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.errors import Problem
from pytest_sealed_eval.reports.markdown import render
from pytest_sealed_eval.runs.report import Report
from support.reported import crowd, reported, trial

COMMENT_LIMIT = 65_536
PIECES = [
    *"`*_[]()<>|~&$#\\!-+=.:@ 1a",
    *("```", "<b>", "&amp;", "http://a.test", "www.a.test", "me@a.test", "[a](b)", "1. ", "</details>"),
]


def on_github(markdown):
    cmarkgfm = pytest.importorskip("cmarkgfm")
    return cmarkgfm.github_flavored_markdown_to_html(markdown, cmarkgfm.Options.CMARK_OPT_UNSAFE)


def test_the_worst_verdict_comes_first_and_ends_with_the_next_command(tmp_path):
    release, _ = reported(tmp_path, {"a": "1"}, floors={"all": 1})
    refusal, _ = reported(tmp_path, {"a": "0"}, floors={"all": 1})
    first, second = render([release, refusal]).split("\n## ")
    assert first.startswith("## ❌ Refused: demo 1.0.0 (1234e567)")
    assert first.endswith("```sh\nsealed show\n```\n")
    assert "Released" in second


@pytest.mark.parametrize("suites", [1, 30, 500])
def test_any_number_of_large_suites_fits_a_comment(tmp_path, suites):
    report, _ = reported(tmp_path, *crowd(600))
    text = render([replace(report, problems=(Problem("é" * 5000),) * 50)] * suites)
    assert len(text.encode()) < COMMENT_LIMIT
    assert text.startswith("## ❌ Refused")
    assert text.count("<details>") == text.count("</details>")


def test_any_text_reads_on_github_as_it_was_written():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 8))).strip() or "a"
        page = on_github(render([Report("demo", "demo", "invalid", reasons=(text, text))]))
        strong, plain = re.fullmatch(r"<h2>.*</h2>\n<p><strong>([^<]*)</strong></p>\n<p>([^<]*)</p>\n", page).groups()
        assert unescape(strong).replace("\u2060", "") == unescape(plain).replace("\u2060", "") == text


def test_tags_and_answers_break_out_of_neither_a_table_nor_a_fence(tmp_path):
    cases = [Case("a", tags=("x|y\\|`z`",)), Case("b")]
    candidate = {"a": [trial(False, answer="``` <b>", input="\n```\n# big")], "b": "1"}
    page = on_github(render([reported(tmp_path, candidate, cases=cases, floors={"all": 1})[0]]))
    assert ">tag:x|y\\|`z`</td>" in page
    assert "<b>" not in page
    assert "<h1>" not in page


def test_nobody_is_mentioned_and_no_issue_is_linked():
    page = on_github(render([Report("demo", "demo", "invalid", reasons=("ask @octocat about #12 :tada:",))]))
    assert not re.search("@octocat|#12|:tada:", page)
