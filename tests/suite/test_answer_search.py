"""Where a project's answers are found."""

import shutil

import pytest

from pytest_sealed_eval.suite.answer_search import find_answers
from support.repository import GitProject


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_from_a_linked_working_tree_the_real_history_and_the_main_tree_are_found(tmp_path):
    main, linked = tmp_path.resolve() / "main", tmp_path.resolve() / "linked"
    main.mkdir()
    project = GitProject(main)
    answers = {"evals/a/sealed.yaml": "", "deep/er/b/sealed.lock": "", "kept/run.json": "", "kept/candidate.jsonl": ""}
    others = {
        "data.json": {"suites": []},
        "notes.md": "## Released: 1.0",
        "env/pyvenv.cfg": "",
        "env/x/sealed.yaml": "",
    }
    project.commit(answers | others)
    project.git("worktree", "add", linked)

    in_each_tree = {tree / name for tree in (main, linked) for name in ("evals/a", "deep/er/b", "kept", ".sealed")}
    assert set(find_answers(linked, linked / "evals/a")) == {
        *in_each_tree,
        main / ".git",
        main / ".git/worktrees/linked",
    }
