"""What `sealed init` was asked for, and the templates that it starts from."""

import json
import re
from pathlib import Path

from ...core.files import MARKER
from ...core.values import Frozen

_TEMPLATES = Path(__file__).with_name("templates")
AGENT_FILE = "agent.py"
SCHEMA_FOLDER = ".sealed-schemas"
SCHEMA_OF = {MARKER: "sealed.json", "cases.yaml": "cases.json", "near_misses.yaml": "near-misses.json"}


class NewSuite(Frozen):
    """The suite to write. `file` holds the user's cases, and `inputs` and `expected` name its columns."""

    folder: Path
    template: str
    agent: str | None
    file: Path | None
    inputs: list[str]
    expected: str | None


def template_files(name: str, agent: str) -> dict[str, bytes]:
    """The files of a template, made to name `agent`."""
    files = {}
    for path in sorted((_TEMPLATES / name).rglob("*.tmpl")):
        file = path.relative_to(_TEMPLATES / name).as_posix().removesuffix(".tmpl")
        text = path.read_text("utf-8").replace("{{agent}}", _yaml_scalar(agent))
        files[file] = with_schema_line(file, text)
    return files


def with_schema_line(file: str, text: str) -> bytes:
    """A file's bytes, after the comment that points editors at its schema if it has one."""
    if file in SCHEMA_OF:
        text = f"# yaml-language-server: $schema=../{SCHEMA_FOLDER}/{SCHEMA_OF[file]}\n{text}"
    return text.encode()


def _yaml_scalar(text: str) -> str:
    return text if re.fullmatch(r"[\w./-]+:\w+", text) else json.dumps(text, ensure_ascii=False)


def create(path: Path, data: bytes) -> None:
    """Write a file that does not exist yet, and any folder above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(data)
