"""What a file's path says of its job in a repository."""

import re

HOOK = re.compile(r"(.*/)?(conftest|noxfile|sitecustomize)\.py")
SET_UP = re.compile(
    r"\.github/workflows/.*|(.*/)?((Docker|Container)file[^/]*|Makefile|[Jj]ustfile|Jenkinsfile|Procfile"
    r"|pyproject\.toml|(tox|pytest)\.ini|setup\.cfg)"
)
"""Files that are meant for a job, even if an agent reads them too."""
JOB = re.compile(rf"{SET_UP.pattern}|{HOOK.pattern}|.*\.(ya?ml|sh)|(.*/)?package\.json")
OF_THE_REPOSITORY = re.compile(
    r"(.*/)?(\.(git(ignore|attributes|keep)|editorconfig|pre-commit-config\.yaml)|CODEOWNERS|[^/]+\.retired)"
    r"|\.(vscode|idea)/.*|\.github/(ISSUE_TEMPLATE|dependabot|pull_request_template).*",
    re.IGNORECASE,
)
ABOUT_THE_PROJECT = re.compile(
    r"(README|CHANGE(LOG|S)|HISTORY|CONTRIBUTING|SECURITY|CODE_OF_CONDUCT|LICEN[CS]E(-\w+)?)(\.(md|rst|txt))?"
    r"|\.github/[^/]+\.md",
    re.IGNORECASE,
)
TEST = re.compile(r"(.*/)?(test_[^/]*\.py|[^/]*_test\.(py|go)|[^/]*\.(test|spec)\.[cm]?[jt]sx?)")
AMONG_TESTS = re.compile(r"(.*/)?(tests?|__tests__)/.*")
_PROSE = re.compile(r".*\.(mdx?|rst)")
_PROMPT = re.compile(r".*\.(mdx?|rst|txt|j2|jinja2?|prompty?)")
_CODE = re.compile(r".*\.(pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|swift|cs|c|cpp|h|rb|php)")
_CONTENT = re.compile(r".*\.(html|s?css|svg|png|jpe?g|gif|webp|ico|woff2?|pdf|csv|tsv|jsonl|parquet|sql|po)")
OF_ANOTHER_LANGUAGE = re.compile(r"(.*/)?((yarn|bun|Gemfile|composer)\.lock|(package|pnpm)-lock\.(json|yaml))")
"""Lock files that are compared if an agent runs that language."""


def is_code(path: str) -> bool:
    """Whether a file is source code, other than a shell's."""
    return bool(_CODE.fullmatch(path))


def is_prose(path: str) -> bool:
    """Whether a file is text for people."""
    return bool(_PROSE.fullmatch(path))


def is_prompt(path: str) -> bool:
    """Whether a file is of a kind that prompts are kept in."""
    return bool(_PROMPT.fullmatch(path))


def is_content(path: str) -> bool:
    """Whether a file is a document, a picture or a table, and not one that describes the project."""
    return (is_prose(path) or bool(_CONTENT.fullmatch(path))) and not ABOUT_THE_PROJECT.fullmatch(path)


def acts_only_if_used(path: str) -> bool:
    """Whether a file is code, content or a fixture. Unlike settings, no tool finds these by itself."""
    return any(kind.fullmatch(path) for kind in (_CODE, _PROSE, _CONTENT, AMONG_TESTS))
