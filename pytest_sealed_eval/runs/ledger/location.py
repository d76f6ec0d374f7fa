"""Where a project keeps its ledger."""

import os
from pathlib import Path

from ...core.errors import Problem, UsageError
from ...core.files import is_in_a_suite
from ..store import Store
from .chain import default_path

KEY = "sealed_ledger"


def configured_path(store: Store, setting: str, base: Path) -> Path:
    """The ledger that a value of `sealed_ledger` means, in a configuration file in `base`. Empty means the default."""
    if not setting:
        return default_path(store)
    path = Path(os.path.abspath(base / os.path.expanduser(setting)))
    if store.folder not in path.parents and is_in_a_suite(path):
        message = f"{KEY} names a file inside a suite, so each run would break the seal"
        raise UsageError(Problem(message, str(path), advice="Name a file outside the suite's folder."))
    return path


def find_ledger(start: Path) -> Path:
    """The ledger that pytest would use if it were started in `start`. Raises `UsageError` for a broken setting."""
    start = start.absolute()
    store = Store.nearest(start)
    if store.root == start and store.folder.is_dir() and not _may_be_set(start):
        return default_path(store)  # Importing pytest would take longer than all the rest of a command.
    root, setting = _ask_pytest(start)
    if root is None:
        with_setup_file = (folder for folder in (start, *start.parents) if (folder / "setup.py").is_file())
        root = next(with_setup_file, store.root)
    if not (store.folder.is_dir() and store.root.is_relative_to(root)):
        store = Store(root)
    return configured_path(store, setting, root)


def _may_be_set(start: Path) -> bool:
    """Whether the setting's name is in any file that pytest might take for its configuration."""
    try:
        for folder in (start, *start.parents):
            names = (name for name in os.listdir(folder) if name.endswith((".ini", ".toml", ".cfg")))
            if any((folder / name).is_file() and KEY.encode() in (folder / name).read_bytes() for name in names):
                return True
    except OSError:
        return True
    return False


def _ask_pytest(start: Path) -> tuple[Path | None, str]:
    """The folder of pytest's configuration file, if there is one, and the setting in it."""
    import pytest

    # The public way to a configuration starts a session, which would import the project's plugins and conftest files.
    from _pytest.config.findpaths import locate_config

    try:
        root, _, settings, *_ = locate_config(start, [start])
    except (OSError, ValueError, pytest.UsageError, pytest.fail.Exception) as error:
        advice = "Repair pytest's configuration file."
        raise UsageError(Problem(f"cannot look for {KEY}: {error}", advice=advice)) from None
    setting = settings.get(KEY, "")
    return root, str(getattr(setting, "value", setting))  # pytest 9 wraps each value, and pytest 8 does not
