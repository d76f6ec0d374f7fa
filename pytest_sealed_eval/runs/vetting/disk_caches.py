"""Trials that were answered from a cache on disk, and so with the reply of another arm, round or run.

A file that outlasts a trial proves nothing alone: it may be a log, a memory or an index. It counts as a cache only if
model calls go missing too or, where no call is seen, if it holds the answers.
"""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from ...agents.mentions import SCRIPT
from ...core.files import relative
from ...core.record import Arm, Record
from ...core.values import Json
from ...gate.statistics import sign_test
from ...workers.wire import Sources
from ..store import Run, Store

_EARLIER_RUNS = 20
_MODEL_CLIENTS = frozenset(
    {"openai", "anthropic", *(f"node_modules/{name}" for name in ("openai", "@anthropic-ai", "@ai-sdk"))}
)
_TEXTS = (".md", ".txt", ".html", ".log")
_SHORTEST_ANSWER = 8  # A shorter one turns up in a file by chance.
_MOST_BYTES = 2**26
_MOST_ANSWERS = 100


class _ArmTrials:
    """An arm's finished trials: the model calls of each, by case and number, and the answers."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.calls: dict[str, dict[int, int]] = defaultdict(dict)
        self.answers: Counter[str] = Counter()
        for record in (each for each in records if each.error is None):
            # An embedding is the same each time, so a cache of those changes nothing.
            self.calls[record.case][record.trial] = sum(not call.only_embeds for call in record.calls)
            self.answers[_longest_text(record.answer)[:60]] += 1
        self.called = {case for case, calls in self.calls.items() if any(calls.values())}
        self.silent = {case for case, calls in self.calls.items() if not all(calls.values())}

    def stopped_calling(self, called_elsewhere: Collection[str]) -> bool:
        """Whether calls went missing. A new shortcut for a few cases is not that."""
        if self.called & self.silent:
            return True
        changes = [calls[1] - calls[0] for calls in self.calls.values() if calls.keys() >= {0, 1}]
        fewer, more = sum(change < 0 for change in changes), sum(change > 0 for change in changes)
        if fewer > more and sign_test(fewer, more) < 0.001:
            return True
        return 3 * len(self.silent.intersection(called_elsewhere)) > len(called_elsewhere)


def note_caches(run: Run, sources: Mapping[Arm, Sources], root: Path, started: float) -> None:
    """Store which files each live agent keeps between trials, and whether they answered for it.

    `started` is a time before the agents were imported.
    """
    suite = (root / run.header.path).resolve()
    loaded = {
        arm: {relative(path, root) for path in used.loaded if os.path.isfile(path) and suite not in Path(path).parents}
        for arm, used in sources.items()
    }
    if not any(loaded.values()):
        return
    trials = {arm: _ArmTrials(run.records(arm)) for arm in sources}
    answers = sum((each.answers for each in trials.values()), Counter[str]())
    for arm, files in loaded.items():
        changed = {file for file in files if last_change(root / file) >= started}
        kept_earlier, called = _kept_by_earlier_runs(Store(root), run, files)
        called = called.union(*(each.called for each in trials.values()))
        suspects = kept = changed | kept_earlier
        is_cache = bool(kept) and trials[arm].stopped_calling(called)
        if not is_cache and not trials[arm].called:
            if sources[arm].libraries & _MODEL_CLIENTS:  # Its cache may have been filled outside any run.
                suspects = kept | {file for file in files if not file.endswith(_TEXTS) and not SCRIPT.fullmatch(file)}
            is_cache = _holds_answers([root / file for file in sorted(suspects)], answers, has_grown=bool(changed))
        known = run.header.agents[arm]
        caches = tuple(sorted(suspects)) if is_cache else known.caches
        run.set_agent(arm, replace(known, kept=tuple(sorted(kept)), caches=caches))


def last_change(file: Path) -> float:
    """When a file was last written, or its journal if it is a database. 0 if it is gone."""
    journal = Path(f"{file}-wal")
    with suppress(FileNotFoundError):  # A worker that is ending may remove it.
        has_journal = journal.is_file() and journal.stat().st_size > 0
        return (journal if has_journal else file).stat().st_mtime
    return 0


def _kept_by_earlier_runs(store: Store, run: Run, files: set[str]) -> tuple[set[str], set[str]]:
    """Those of `files` that recent runs kept, and the cases for which these runs called a model."""
    kept: set[str] = set()
    called: set[str] = set()
    for earlier in islice(store.readable_runs(), _EARLIER_RUNS):
        for arm, agent in earlier.header.agents.items():
            if earlier.folder != run.folder and (common := files.intersection(agent.kept)):
                kept |= common
                if earlier.header.path == run.header.path:
                    called |= _ArmTrials(earlier.records(arm)).called
    return kept, called


def _holds_answers(files: Iterable[Path], answers: Counter[str], *, has_grown: bool) -> bool:
    """Whether the files hold most answers without having been given each one. A log gains a copy in every trial."""
    telling = [answer for answer in answers if len(answer) >= _SHORTEST_ANSWER][:_MOST_ANSWERS]
    copies: Counter[str] = Counter()
    for content in map(_content, files if telling else ()):
        for answer in telling:
            copies[answer] += sum(map(content.count, {answer.encode(), json.dumps(answer)[1:-1].encode()}))
    recalled = [answer for answer in telling if copies[answer] and (copies[answer] < answers[answer] or not has_grown)]
    return len(recalled) > 1 and 2 * len(recalled) > len(telling)


def _content(file: Path) -> bytes:
    import sqlite3

    with suppress(OSError, sqlite3.Error):
        if Path(f"{file}-wal").exists() and file.stat().st_size < _MOST_BYTES:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
                return database.serialize()
        with file.open("rb") as stream:
            return stream.read(_MOST_BYTES)
    return b""


def _longest_text(answer: Json) -> str:
    if isinstance(answer, dict | list):
        parts = answer.values() if isinstance(answer, dict) else answer
        return max(map(_longest_text, parts), key=len, default="")
    return answer if isinstance(answer, str) else ""
