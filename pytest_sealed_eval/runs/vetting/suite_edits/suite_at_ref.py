"""A suite as a `git:` baseline's commit has it. The agent's own checkout has had its answers removed."""

from pathlib import Path
from typing import NamedTuple

from ....agents.git import repository
from ....agents.types import Checkout
from ....core.errors import Invalid, Problem
from ....seal.lock import parse_lock
from ....seal.types import Lock
from ....suite.load import load_suite
from ....suite.snapshot import take
from ....suite.types import Suite
from ..missing_suites import missing_suites


class SuiteAtRef(NamedTuple):
    """`folder` is where it was in the working tree, whose top is `root`."""

    root: Path
    commit: str
    folder: Path
    lock: Lock

    def load(self, scratch: Path) -> Suite:
        """Write the commit's files into `scratch`. Raises `Invalid` unless the suite is there as it was sealed."""
        repository.export(self.root, self.commit, scratch / "commit")
        snapshot = take(scratch / "commit" / self.folder.relative_to(self.root))
        if snapshot.digest != self.lock.digest:
            raise Invalid(Problem(f"the suite at {self.commit} does not match its lock"))
        return load_suite(snapshot, sealed=True)


def suite_at_ref(checkout: Checkout, suite: Path) -> SuiteAtRef | None:
    """None if the commit has no sealed version of today's `suite`, neither there nor in another folder."""
    assert checkout.agent.trees is not None
    root, suite = Path(checkout.agent.trees[0]), suite.resolve()
    if checkout.lock:
        return SuiteAtRef(root, checkout.commit, suite, parse_lock(checkout.lock))
    for gone in missing_suites(checkout.commit, [root]):
        if gone.lock and gone.moved_to == suite:
            return SuiteAtRef(root, checkout.commit, gone.folder, gone.lock)
    return None
