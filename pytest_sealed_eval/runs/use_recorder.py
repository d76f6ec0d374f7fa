"""Keeping in a run's header what its live agents are seen to use."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from ..agents.git.outside import data_outside
from ..agents.types import Agent
from ..core.files import relative
from ..core.record import Arm
from ..core.secrets.hiding import Secrets
from ..workers.used_secrets import learn_secrets
from ..workers.wire import Sources
from .agent_files import SourceTracker
from .runner import Runner
from .store import Run


class UseRecorder:
    """Make it before the agents start. `sources` has all that each has used so far."""

    def __init__(self, run: Run, live: Mapping[Arm, Agent], secrets: Secrets, root: Path, suite: Path) -> None:
        self._run, self._live, self._secrets, self._root, self._suite = run, live, secrets, root, suite.resolve()
        self._tracker = SourceTracker(root, suite)
        self.sources: dict[Arm, Sources] = {}

    def note_new(self, runner: Runner) -> None:
        """Learn the secrets, and store the files, that the agents have used since the last call."""
        for arm in self._live:
            now, seen = runner.executor.sources(arm), self.sources.get(arm, Sources())
            if now is not seen and now != seen:
                self.sources[arm] = now
                self._note(arm, now, seen, runner)

    def note_denied_and_outside_files(self, runner: Runner) -> None:
        """Call it after the last trial. A file that an agent once looked for in vain may be there by now."""
        for arm, sources in self.sources.items():
            known = self._run.header.agents[arm]
            denied = _joined(known.denied, runner.denied_files[arm].used(sources))
            outside = _joined(known.outside, self._outside(arm, sources.data))
            if denied or outside:
                self._run.set_agent(arm, replace(known, denied=denied, outside=outside))

    def note_files_left(self) -> None:
        """Call it once the workers have ended."""
        for arm in self._live:
            known = self._run.header.agents[arm]
            if (updated := self._tracker.at_end(known, self.sources.get(arm, Sources()))) != known:
                self._run.set_agent(arm, updated)

    def _note(self, arm: Arm, now: Sources, seen: Sources, runner: Runner) -> None:
        learn_secrets(self._secrets, now, seen)
        known, hide = self._run.header.agents[arm], self._secrets.hide
        updated = replace(
            self._tracker.updated(known, seen, now),
            outside=_joined(known.outside, self._outside(arm, now.data - seen.data)),
            in_working_tree=_joined(known.in_working_tree, self._in_working_tree(arm, now.paths - seen.paths)),
            offered=tuple(sorted({*known.offered, *hide(tuple(now.offered - seen.offered))})),
            late_calls=tuple(sorted(now.late_calls.union(known.late_calls))),
            services=_joined(known.services, map(hide, now.services)),
            unread_services=_joined(known.unread_services, map(hide, now.unread_services)),
            local_models=_joined(known.local_models, map(hide, now.local_models)),
            unseen=_joined(known.unseen, map(hide, now.unseen)),
            # Stored at once, since a run that is resumed may have no trial left that would show it.
            doubted=known.doubted or (arm == "candidate" and bool(runner.stores_of_baseline_alone())),
        )
        if updated != known:
            self._secrets.learn_files(self._root / path for path in updated.files if path not in known.files)
            self._run.set_agent(arm, updated)

    def _outside(self, arm: Arm, files: Iterable[str]) -> Iterable[str]:
        trees = self._live[arm].trees or next((each.trees for each in self._live.values() if each.trees), None)
        return data_outside(files, trees) if trees else ()

    def _in_working_tree(self, arm: Arm, paths: Iterable[str]) -> Iterator[str]:
        """One that neither side has is left out. It cannot have changed, and its name may hold a secret."""
        if not (trees := self._live[arm].trees):
            return
        repository, checkout = trees
        inside = (path for path in map(Path, paths) if path.is_relative_to(repository))
        for path in (path for path in inside if not path.is_relative_to(self._suite)):
            if os.path.lexists(path) or os.path.lexists(checkout / path.relative_to(repository)):
                yield relative(path, self._root)


def _joined(known: Iterable[str], new: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({*known, *new}))
