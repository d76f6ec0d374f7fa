"""Paths and commands can be copied in one piece, at any width."""

import random
import re
import shlex

from pytest_sealed_eval.core.commands import COMMANDS
from pytest_sealed_eval.core.errors import Problem
from pytest_sealed_eval.reports.terminal import render
from pytest_sealed_eval.reports.wrapping import wrap
from pytest_sealed_eval.runs.report import Report
from support.in_process import InProcess

WORDS = ("the", "suite's", "verifier", "is", "sealed", "and", "passed", "3/4", "cases,", "so", "it", "holds.")
NAMES = ("evals", "My Documents", "well-known-cases", "a b c", "old (2) copy", "é", "long" * 40)


def prose(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, 9)))


def folder(rng):
    return "/".join(rng.choices(NAMES, k=rng.randint(1, 4)))


def piece(rng):
    path = folder(rng)
    quoted = shlex.quote(path)
    return rng.choice(
        [
            f"/{path}/near-misses.yaml",
            "C:\\" + path.replace("/", "\\") + "\\cases.csv",
            repr(f"{path}/my cases.csv"),
            f'sealed seal {quoted} -m "why, and how. In short" --loosen',
            'sealed seal . -m "why"',
            f"sealed {rng.choice(list(COMMANDS))} {quoted}",
            f"pytest --sealed {quoted} -k 'a or b'",
            "pip install --upgrade 'pytest-sealed-eval[chat]'",
            "git fetch --unshallow origin release-1.2",
            "`audit: {accept: {never-act: REASON}}`",
        ]
    )


def test_no_line_breaks_inside_a_path_or_a_command():
    rng = random.Random(0)
    for width in range(40, 140):
        for _ in range(5):
            file, found, advised = f"{folder(rng)} one.csv", piece(rng), piece(rng)
            problem = Problem(f"{prose(rng)} {found}, {prose(rng)}", file, 3, f"{prose(rng)} {advised}")
            command = f"pytest --sealed {shlex.quote(folder(rng))}"
            text = render(Report("demo", "demo", "invalid", problems=(problem,), next=command), width=width)
            for whole in (f"{file}:3:", found, advised, f"next: {command}"):
                assert whole in text, (width, text)
            assert str(problem).split() == text.split("\nnext:")[0].split()[2:]


def test_prose_around_them_still_keeps_to_the_width():
    rng = random.Random(0)
    for width in range(40, 140):
        whole = piece(rng)
        lines = wrap(f"{prose(rng)} {prose(rng)} {whole}, {prose(rng)} {prose(rng)}", width, "", "  ")
        assert [line for line in lines if len(line) > width and line.strip() != f"{whole},"] == []


def test_help_keeps_commands_and_file_names_whole(tmp_path):
    project = InProcess(tmp_path)
    for width in range(30, 80, 3):
        env = {"COLUMNS": str(width)}
        assert "pytest --sealed" in project.sealed("--help", env=env).out
        assert "sealed-report.html" in project.sealed("report", "--help", env=env).out
        assert not re.search(r"\w-\n", project.sealed("why", "--help", env=env).out)
