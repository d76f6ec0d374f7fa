"""Versions of a suite to swap with, each calibrated and audited before it is used."""

import shutil
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec.structs import replace

from ...agents.git import repository
from ...agents.git.spec import GitSpec
from ...calibration.calibrate import calibrate
from ...calibration.types import Extensions
from ...core.confinement.private import private_scratch
from ...core.errors import Invalid, Problem, UsageError
from ...core.files import LOCK, MARKER, STORE
from ...core.progress import Progress
from ...core.values import encode
from ...grading.builtins import BUILTIN_VERIFIERS
from ...pipeline import LoadedSuite, open_suite, with_audit
from ...suite.types import Suite
from ...suite.validation import read_document
from ...workers.graders.grader import Grader

Part = Literal["world", "verifier"]


class SuiteVersion:
    """A suite that has passed calibration and the audit, and its grader. Raises `Invalid` for any other."""

    def __init__(self, loaded: LoadedSuite, stack: ExitStack, concurrency: int, progress: Progress) -> None:
        if loaded.suite is None or loaded.report.verdict == "invalid":
            raise Invalid(*loaded.report.problems)
        self.suite = loaded.suite
        self.cases = {case.id: case for case in self.suite.cases}
        self.grader = stack.enter_context(Grader(self.suite, concurrency, progress))
        calibrated = calibrate(self.suite, self.grader, loaded.lock, Extensions(), progress)
        if problems := with_audit(loaded.report, self.suite, calibrated).problems:
            raise Invalid(*problems)
        self.judges = sum(len(check.judges) for check in self.grader.checks)


def other_versions(
    suite: Suite, sources: dict[Part, str], stack: ExitStack, concurrency: int, progress: Progress
) -> dict[Part, SuiteVersion]:
    """The version that each source names: `git:REF`, a suite's folder, one file, or a built-in verifier."""
    versions: dict[Part, SuiteVersion] = {}
    for part, source in sources.items():
        is_same_suite = "world" in versions and source == sources["world"] and not Path(source).is_file()
        if is_same_suite:
            versions[part] = versions["world"]
            continue
        scratch = private_scratch(stack)
        try:
            versions[part] = SuiteVersion(_open(suite, part, source, scratch), stack, concurrency, progress)
        except Invalid as error:
            raise Invalid(f"the suite with the {part} of {source} cannot be trusted:", *error.problems) from None
    return versions


def _open(suite: Suite, part: Part, source: str, scratch: Path) -> LoadedSuite:
    if at_ref := GitSpec.parse(source, suite.folder):
        root = repository.find_root(suite.folder)
        repository.export(root, repository.find_commit(root, at_ref.argument), scratch / "checkout")
        folder = scratch / "checkout" / suite.folder.resolve().relative_to(root)
    elif (part == "verifier" and source in BUILTIN_VERIFIERS) or Path(source).is_file():
        return _with_file(suite, part, source, scratch / "suite")
    else:
        folder = Path(source)
    if not (folder / MARKER).is_file():
        advice = "Name git:REF, the folder of another version of this suite, or a file."
        raise UsageError(Problem(f"found no version of the {part} at {source}", advice=advice))
    return open_suite(folder, draft=True)


def _with_file(suite: Suite, part: Part, source: str, folder: Path) -> LoadedSuite:
    """A copy of the suite in which one file, or a built-in verifier, has taken the place of its own."""
    shutil.copytree(suite.folder, folder, ignore=shutil.ignore_patterns(LOCK, STORE, ".git", "__pycache__"))
    if part == "world":
        shutil.copyfile(source, folder / _world_file(suite, Path(source).name))
        return open_suite(folder, draft=True)
    if source not in BUILTIN_VERIFIERS:
        own = suite.config.verifier if suite.config.verifier.endswith(".py") else "other_verifier.py"
        shutil.copyfile(source, folder / own)
        source = own
    settings = read_document(MARKER, (folder / MARKER).read_bytes())
    (folder / MARKER).write_bytes(encode(settings | {"verifier": source}))
    loaded = open_suite(folder, draft=True)
    if loaded.suite is None:
        return loaded
    # An independent verifier has its own names for its checks.
    near_misses = tuple(replace(each, fails=None) for each in loaded.suite.near_misses)
    return replace(loaded, suite=replace(loaded.suite, near_misses=near_misses))


def _world_file(suite: Suite, name: str) -> str:
    """The file of that name that agents face, or else the one that defines the world."""
    namesakes = [path for path, role in suite.roles.items() if role == "faced" and PurePosixPath(path).name == name]
    if len(namesakes) == 1:
        return namesakes[0]
    could_be_world_code = name.endswith(".py") and bool(suite.world_code)
    if namesakes or not could_be_world_code or not suite.config.world:
        advice = "Copy the suite, make the change there, and name that folder."
        raise UsageError(Problem(f"cannot tell which of the suite's files {name} stands for", advice=advice))
    return suite.config.world.rpartition(":")[0]
