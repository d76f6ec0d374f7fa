"""What a report says of confinement: that there was none, or that it is why something failed."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from ...agents.types import Agent
from ...core.confinement.mechanisms import best_mechanism
from ...core.confinement.types import Confinement, Mechanism, access_to
from ...core.errors import Finding
from ...core.files import relative
from ...core.record import Arm, Grades
from ...core.text import one_line
from ...core.values import as_text
from ...suite.types import Suite
from ..report import Report
from ..store import Run

_MISSING = re.compile(r"No such file|FileNotFoundError|ENOENT|[Cc]annot find|does not exist|No module named")
_MODULE = re.compile(r"No module named '([\w.]+)'")
_FORBIDDEN = re.compile(r"[Pp]ermission denied|EACCES|unable to open database|readonly database|disk I/O error")
_READ_ONLY = re.compile(r"[Rr]ead-only file system|EROFS")
_NO_REPOSITORY = re.compile(r"not a git repository|InvalidGitRepository|\['git', .*exit status 128")
_POSSIBLE_PATH = re.compile(r"""(?<=')[^'\n]+(?=')|(?<=")[^"\n]+(?=")|[^\s'":,]+""")
_MOST_TRIALS = 200
_LAST_CHARACTERS = 4000
_TURN_OFF = "or set `confine: false` in sealed.yaml."


def with_confinement(report: Report, suite: Suite, agents: Iterable[Agent], mechanism: Mechanism | None) -> Report:
    """Name the `mechanism` that confined the live agents, if any ran, and say so first if the answers lay open."""
    runs_submissions = suite.world.state.holds_files
    if runs_submissions and mechanism != "none":
        for_tests = best_mechanism() if suite.config.confine else "none"
        mechanism = mechanism if mechanism and for_tests != "none" else for_tests
    report = replace(report, confinement=mechanism)
    if mechanism != "none" or not (runs_submissions or any(agent.opens_files for agent in agents)):
        return report
    advice = "Hiding them needs Linux, with user namespaces or Landlock."
    if not suite.config.confine:
        advice = "To hide them, remove `confine: false` from sealed.yaml."
    finding = Finding("unconfined", "The agent was not confined, so it could read the suite's answers.", advice)
    return replace(report, findings=(*report.findings, finding))


class Denials:
    """Tells from the text of an error whether confinement caused it. Relative paths may start at any of `folders`."""

    def __init__(self, confinement: Confinement, folders: Iterable[Path]) -> None:
        self._confinement, self._folders = confinement, list(folders)

    def in_trials(self, run: Run, grades: Mapping[Arm, Grades]) -> Iterator[Finding]:
        """A finding for each arm that was denied something in a trial that failed."""
        if self._confinement.mechanism == "none":
            return
        for arm, of_arm in grades.items():
            failed = {(case, n) for case, each in of_arm.items() for n, grade in enumerate(each) if not grade.passed}
            records = (record for record in run.records(arm) if (record.case, record.trial) in failed)
            for record in islice(records, min(len(failed), _MOST_TRIALS)):
                texts = [record.error or "", record.output, as_text(record.answer)]
                if finding := self.explain("\n".join(text[-_LAST_CHARACTERS:] for text in texts), f"The {arm}"):
                    yield finding
                    break

    def explain(self, text: str, who: str) -> Finding | None:
        """What `who` was denied and how to proceed, if the text shows a denial."""
        if self._confinement.mechanism == "none":
            return None
        for line in text.splitlines():
            if cause := self._cause(line):
                what, advice = cause
                return Finding("denied-file", f"{who} is confined, and failed after {what}.", f"{advice}, {_TURN_OFF}")
        return None

    def _cause(self, line: str) -> tuple[str, str] | None:
        if _NO_REPOSITORY.search(line) and any(path.endswith(".git") for path in self._confinement.hidden):
            return "it ran git, whose history holds the answers", "Pass it what it needs from git in a variable"
        is_forbidden = _FORBIDDEN.search(line) or _READ_ONLY.search(line)
        if not is_forbidden and not _MISSING.search(line):
            return None
        rules = self._confinement.rules()
        words = [word for word in _POSSIBLE_PATH.findall(line) if "\0" not in word and ("." in word or "/" in word)]
        words += [name.replace(".", "/") + ".py" for name in _MODULE.findall(line)]
        paths = [os.path.realpath(folder / word) for word in words for folder in self._folders]
        for path in paths:
            if access_to(path, rules) == "hidden" and os.path.exists(path) and path not in map(str, self._folders):
                what = f"it was denied {one_line(relative(path), 200)}, which may hold answers"
                return what, "Keep an agent's files outside the suite and name a world's in `fixture`"
        is_protected = any(access_to(os.path.realpath(folder), rules) == "read_only" for folder in self._folders)
        in_project = not paths or any(access_to(path, rules) != "writable" for path in paths)
        if is_forbidden and is_protected and in_project:
            what = "it tried to change the project, which is read-only in a workspace suite"
            return what, "Have it write to the workspace, or to a temporary or cache folder"
        above_rules = {str(folder) for path in rules for folder in Path(path).parents}
        is_beside = not paths or any(str(each.parent) in above_rules for each in map(Path, paths))
        if is_forbidden and is_beside and self._confinement.mechanism == "landlock":
            what = "it was denied a new file in a folder above the suite, which Landlock cannot allow"
            return what, "Keep such files, and databases, in $TMPDIR or in a subfolder that exists before the run"
        return None
