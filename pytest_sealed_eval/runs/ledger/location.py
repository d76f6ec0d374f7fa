"""Where a project keeps its ledger."""

import os
from pathlib import Path

from ...core.errors import Problem, UsageError
from ...core.files import MARKER
from ...core.values import Json
from ..store import Store
from .chain import default_path

KEY = "sealed_ledger"

# In pytest's order, with the section that it reads. The first four configure pytest even without that section.
_CONFIGURATIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


def configured_path(store: Store, setting: str, base: Path) -> Path:
    """The ledger that a value of `sealed_ledger` means, in a configuration file in `base`. Empty means the default."""
    if not setting:
        return default_path(store)
    path = Path(os.path.abspath(base / os.path.expanduser(setting)))
    if store.folder not in path.parents and any((folder / MARKER).exists() for folder in path.parents):
        message = f"{KEY} names a file inside a suite, so each run would break the seal"
        raise UsageError(Problem(message, str(path), advice="Name a file outside the suite's folder."))
    return path


def find_ledger(start: Path) -> Path:
    """The ledger that pytest would use if it were started in `start`."""
    start = start.absolute()
    folders, store = (start, *start.parents), Store.nearest(start)
    files = (folder / name for folder in folders for name in _CONFIGURATIONS if (folder / name).is_file())
    found = ((file.parent, settings) for file in files if (settings := _settings(file)) is not None)
    projects = (folder for name in ("pyproject.toml", "setup.py") for folder in folders if (folder / name).is_file())
    root, settings = next(found, None) or (next(projects, store.root), {})
    if not (store.folder.is_dir() and store.root.is_relative_to(root)):
        store = Store(root)
    return configured_path(store, str(settings.get(KEY, "")), root)


def _settings(file: Path) -> dict[str, Json] | None:
    """The file's settings for pytest, or None if pytest would pass over it."""
    import tomllib

    import iniconfig

    try:
        text = file.read_text(encoding="utf-8")
        sections: Json = tomllib.loads(text) if file.suffix == ".toml" else iniconfig.IniConfig(file, text).sections
    except (OSError, ValueError, iniconfig.ParseError) as error:
        raise UsageError(Problem(f"cannot look for {KEY} in it: {error}", str(file))) from None
    if section := _CONFIGURATIONS[file.name]:
        return dict(sections.get(section, {})) if section in sections or "pytest" in file.name else None
    table = sections.get("tool", {}).get("pytest", {})
    return dict(table["ini_options"]) if "ini_options" in table else dict(table) or None
