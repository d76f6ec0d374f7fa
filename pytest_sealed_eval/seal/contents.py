"""What a lock records about a suite."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import cast

from msgspec.structs import replace

from ..core.case import Case, Risk
from ..core.values import fingerprint
from ..suite.roles import grading_files
from ..suite.types import Suite
from .lock import FORMAT
from .types import DegenerateScores, Lock, SealedCase


def graded(case: Case) -> str:
    """The fingerprint of a case's `expected` and reference."""
    return fingerprint((case.expected, case.reference))


def contents(
    suite: Suite, cases: Iterable[Case], passes: Mapping[str, frozenset[str]], scores: DegenerateScores
) -> Lock:
    """A lock without version, history, checks or generators. `cases` are the suite's, with their stances."""
    near_misses: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for each in suite.near_misses:
        check = f":{each.fails}" if each.fails else ""
        near_misses[each.case, each.verdict].append(fingerprint(each.attempt) + check)
    degenerates = tuple(sorted(passes))
    scored = [name for name in degenerates if scores.get(name)]
    sealed_cases = {
        case.id: SealedCase(
            stance=case.stance or "act",
            passes=tuple(name for name in degenerates if case.id in passes[name]),
            scores={name: scores[name][case.id] for name in scored if case.id in scores[name]},
            # msgspec leaves out a default only if it is the very same object.
            risk=cast(Risk, sys.intern(case.risk)),
            tags=tuple(sorted(set(case.tags))),
            lineage=case.lineage,
            faced=suite.faced[case.id],
            graded=graded(case),
            expected=fingerprint(case.expected),
            assertions=tuple(sorted({fingerprint(replace(each, name="")) for each in case.assertions})),
            rejects=tuple(sorted(set(near_misses.get((case.id, "fail"), ())))),
            accepts=tuple(sorted(set(near_misses.get((case.id, "pass"), ())))),
        )
        for case in sorted(cases, key=lambda case: case.id)
    }
    config = suite.config
    return Lock(
        format=FORMAT,
        version="0.0.0",
        digest=suite.digest,
        files=suite.files,
        cases=sealed_cases,
        generators=(),
        degenerates=degenerates,
        history=(),
        verifier=config.verifier,
        grading=fingerprint((grading_files(suite), config.grades_answer)),
        timeout=config.timeout,
        confine=config.confine,
        gate=config.gate,
        calibration=config.calibration,
        audit=config.audit,
        claims=suite.claims,
        max_turns=config.conversation.max_turns if config.conversation and config.conversation.user else None,
    )
