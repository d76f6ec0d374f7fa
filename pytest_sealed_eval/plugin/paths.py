"""The paths that pytest was asked to run, today and at the baseline."""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ..core.errors import SealedError

if TYPE_CHECKING:
    from ..runs.vetting.missing_suites import MissingSuite


def path_of(config: pytest.Config, argument: str) -> Path:
    """The file or folder in one of pytest's arguments."""
    return config.invocation_params.dir / argument.partition("::")[0]


def set_aside_missing_suites(config: pytest.Config) -> "list[MissingSuite]":
    """The baseline's suites that are gone. Arguments that name them are dropped, or pytest would stop at those."""
    if not (written := config.getoption("sealed_baseline")):
        return []
    from ..agents.kinds import parse_spec
    from ..runs.vetting.missing_suites import missing_from_runs, missing_suites

    baseline = parse_spec(written, config.invocation_params.dir)
    paths = [path_of(config, argument) for argument in config.args]
    if config.args_source != pytest.Config.ArgsSource.ARGS and config.invocation_params.dir == config.rootpath:
        # pytest passes over the entries that match nothing. Of a pattern, the folder before it stands in.
        paths += [config.rootpath / _before_pattern(entry) for entry in config.getini("testpaths")]
    try:
        if baseline.git_ref is not None:
            missing = missing_suites(baseline.git_ref, paths)
        elif baseline.stored_run is not None:
            missing = missing_from_runs(baseline.stored_run, paths, config.rootpath)
        else:
            return []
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
