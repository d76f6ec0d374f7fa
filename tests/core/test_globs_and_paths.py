import fnmatch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_sealed_eval.core.dotted import find, follow
from pytest_sealed_eval.core.globs import SUITE_GLOBS, WORKSPACE_GLOBS, compile_globs

FILES = ["a.csv", "data/A.CSV", "data/b.csv", "data/old/c.csv", "v[1.0]/d.csv"]


@pytest.mark.parametrize(
    ("glob", "in_a_suite", "in_a_workspace"),
    [
        ("data/*.csv", ["data/b.csv"], ["data/A.CSV", "data/b.csv", "data/old/c.csv"]),
        ("**/[a-b].csv", ["a.csv", "data/b.csv"], ["data/A.CSV", "data/b.csv"]),
        ("data/[!a].cs?", ["data/b.csv"], ["data/b.csv"]),
        ("v[1.0]/*", ["v[1.0]/d.csv"], []),
        ("[z-a].csv", [], []),
    ],
)
def test_what_a_glob_matches(glob, in_a_suite, in_a_workspace):
    assert list(filter(compile_globs([glob], SUITE_GLOBS).match, FILES)) == in_a_suite
    assert list(filter(compile_globs([glob], WORKSPACE_GLOBS).match, FILES)) == in_a_workspace


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("a/*?[]!-.", max_size=6), st.text("a/[]!.", max_size=3))
def test_workspace_globs_are_those_of_fnmatch(glob, path):
    assert bool(compile_globs([glob], WORKSPACE_GLOBS).match(path)) == fnmatch.fnmatchcase(path, glob)


@pytest.mark.parametrize(
    ("path", "keys", "expected"),
    [
        ("turns.0.text", ("turns", 0, "text"), "first"),
        ("turns[0].text", ("turns", 0, "text"), "first"),
        ("turns[-1][text]", ("turns", 1, "text"), "last"),
        ("gpt-4.1.scores[0]", ("gpt-4.1", "scores", 0), 7),
        ("cost [usd].total", ("cost [usd]", "total"), 3),
    ],
)
def test_a_path_takes_brackets_and_keys_with_dots(path, keys, expected):
    value = {"turns": [{"text": "first"}, {"text": "last"}], "gpt-4.1": {"scores": [7]}, "cost [usd]": {"total": 3}}
    assert find(value, path) == (keys, expected)
    assert follow(value, path) == expected


def test_a_column_prefers_the_whole_key_and_a_placeholder_the_nested_one():
    value = {"a.b": "whole", "a": {"b": "nested"}}
    assert find(value, "a.b") == (("a.b",), "whole")
    assert follow(value, "a.b") == "nested"
    assert follow(value, ".") == value
    assert find({"a": [{"b": 1}], "a[0]": {"b": 2}}, "a[0].b") == (("a[0]", "b"), 2)


def test_a_path_that_leads_nowhere_says_what_is_there():
    assert find({"a": [1]}, "a[1]") is None
    with pytest.raises(LookupError, match="there is no '1' in a list of 1"):
        follow({"a": [1]}, "a[1]")
    with pytest.raises(LookupError, match="there is no 'c', only b"):
        follow({"a": {"b": 1}}, "a.c.d")
