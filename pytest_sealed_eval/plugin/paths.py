"""The paths that pytest was asked to run, today and at the baseline."""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ..agents.git.spec import GitSpec
from ..agents.stored_run import StoredRunSpec
from ..core.errors import SealedError

if TYPE_CHECKING:
    from ..runs.vetting.missing_suites import MissingSuite


def path_of(config: pytest.Config, argument: str) -> Path:
    """The file or folder in one of pytest's arguments."""
    return config.invocation_params.dir / argument.partition("::")[0]


def set_aside_missing_suites(config: pytest.Config) -> "list[MissingSuite]":
    """The baseline's suites that are gone. Arguments that name them are dropped, or pytest would stop at those."""
    baseline = config.getoption("sealed_baseline") or ""
    if not baseline.startswith((GitSpec.prefix, StoredRunSpec.prefix)):
        return []
    from ..runs.vetting.missing_suites import missing_from_runs, missing_suites

    _, _, name = baseline.partition(":")
    paths = [path_of(config, argument) for argument in config.args]
    if config.args_source != pytest.Config.ArgsSource.ARGS and config.invocation_params.dir == config.rootpath:
        # pytest passes over the entries that match nothing. Of a pattern, the folder before it stands in.
        paths += [config.rootpath / _before_pattern(entry) for entry in config.getini("testpaths")]
    try:
        is_git = baseline.startswith(GitSpec.prefix)
        missing = missing_suites(name, paths) if is_git else missing_from_runs(name, paths, config.rootpath)
    except SealedError as error:
        raise pytest.UsageError(str(error)) from None

    def is_gone(path: Path) -> bool:
        related = (path.is_relative_to(each.folder) or each.folder.is_relative_to(path) for each in missing)
        return not path.exists() and any(related)

    config.args[:] = [argument for argument in config.args if not is_gone(path_of(config, argument).resolve())]
    return missing


def _before_pattern(entry: str) -> Path:
    path = Path(entry)
    return next(part for part in (path, *path.parents) if not set("*?[") & set(str(part)))
