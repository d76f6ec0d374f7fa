"""Suites from the files of other tools: promptfoo and pydantic-evals."""
