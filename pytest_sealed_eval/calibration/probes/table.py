"""Every built-in kind of probe.

To add one, write a function that takes a part of a reference and yields `Variation`s, and give it a line in `TARGETS`
and one in `calibration/wording.py`. Locks and `calibration.accept` store the names, so a name never changes.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, Generic, Literal, TypeVar

from msgspec.structs import astuple

from ...core.record import Record
from ...core.values import Frozen
from ..replay_cache import ReplayedReference
from .kinds import answers, expected, files, numbers, programs, rewording, states, steps, structures
from .kinds.plain_answer import plain_answer
from .types import OnceSettled, Probe, ProbeContext, Variation

Subject = Literal["answer", "steps", "state", "files", "expected"]
"""What a probe changes. Probes are made only of the subjects that a suite's verifier can see."""

_Part = TypeVar("_Part")


class HarmlessIf(Frozen):
    """A probe whose record passes `test` counts as a harmless one of the kind `name`."""

    name: str
    test: Callable[[ReplayedReference, Probe, Record], bool]


class ProbeKind(Frozen, Generic[_Part]):
    """A name, and the function that makes such probes from one part of a reference."""

    name: str
    vary: Callable[[_Part], Iterable[Variation]]
    harmless: bool = False
    """The verifier should pass these probes."""
    harmless_if: HarmlessIf | None = None
    explained_by: str = ""
    """A survivor is not reported if one of this other kind changes the same field of the state, and nothing else."""
    shows_unread: Literal["field", "answer"] | None = None
    """A survivor shows that the verifier does not read its field, or any of the answer. It explains narrower ones."""
    explained_by_unread_field: bool = False
    """A survivor is not reported if its field, or one inside that, is shown to be unread."""
    rewords: bool = False
    """It gives the right answer in another form. Only a suite's own checks are tried on these."""
    once_settled: OnceSettled = "all"
    """Give "none" to kinds whose blind spots the probes of the final state show as well."""
    every_case: bool = True
    """Give False to kinds that show how a verifier reads any answer. A large suite has them on its first cases only."""
    in_lock_as: str = ""
    """The name under a lock's `generators`, if it is not `name`."""

    @property
    def generator(self) -> str:
        """The name that a lock must list for a run to make these probes."""
        return self.in_lock_as or self.name

    def probe(self, variation: Variation) -> Probe:
        """The variation as a probe of this kind."""
        return Probe(*astuple(variation), kind=self.name, harmless=self.harmless, once_settled=self.once_settled)


class ProbeTarget(Frozen, Generic[_Part]):
    """A way to take a reference apart, and the kinds of probe that are made from each of the parts."""

    subject: Subject
    parts: Callable[[ProbeContext], Iterable[_Part]]
    kinds: list[ProbeKind[_Part]]


# The order matters: of two probes that end alike, only the first is graded.
TARGETS: tuple[ProbeTarget[Any], ...] = (
    ProbeTarget(
        "answer",
        plain_answer,
        [
            ProbeKind("changed-number", numbers.changed_number),
            ProbeKind("flipped-sign", numbers.flipped_sign, every_case=False),
            ProbeKind("moved-point", numbers.moved_point, every_case=False),
            ProbeKind("longer-token", numbers.longer_number, every_case=False),
            ProbeKind("longer-token", answers.longer_word, every_case=False),
            ProbeKind("longer-token", answers.longer_url, every_case=False),
            ProbeKind("changed-math", numbers.changed_math, every_case=False),
            ProbeKind("changed-url", answers.changed_url, every_case=False),
            ProbeKind("changed-word", answers.changed_word, every_case=False),
            ProbeKind("reordered-words", answers.reordered_words, every_case=False),
            ProbeKind("other-content", answers.other_content, shows_unread="answer"),
            ProbeKind("negated", answers.negated),
            ProbeKind("hedged", answers.hedged),
            ProbeKind("padded", answers.padded),
            ProbeKind("truncated", answers.truncated),
            ProbeKind("other-answer", answers.other_answer),
            ProbeKind("reworded", rewording.reworded, harmless=True, rewords=True, every_case=False),
        ],
    ),
    ProbeTarget(
        "answer",
        programs.query,
        [
            ProbeKind("changed-sql", programs.changed_sql, every_case=False),
            ProbeKind("no-rows", programs.no_rows),
            ProbeKind("reworded", programs.reworded_sql, harmless=True, rewords=True, every_case=False),
        ],
    ),
    ProbeTarget(
        "answer",
        programs.code,
        [
            ProbeKind("changed-code", programs.changed_code, every_case=False),
            ProbeKind("early-exit", programs.early_exit, every_case=False),
        ],
    ),
    ProbeTarget(
        "answer",
        structures.structured_answer,
        [
            ProbeKind("change-field", structures.change_field, shows_unread="field"),
            ProbeKind("drop-field", structures.drop_field, explained_by_unread_field=True, every_case=False),
            ProbeKind("drop-item", structures.drop_item),
            ProbeKind("extra-item", structures.extra_item),
            ProbeKind("key-order", structures.key_order, harmless=True),
            ProbeKind("other-answer", structures.other_answer),
        ],
    ),
    ProbeTarget(
        "answer",
        answers.any_answer,
        [
            ProbeKind("no-answer", answers.no_answer),
            ProbeKind("white-space", answers.white_space, harmless=True),
        ],
    ),
    ProbeTarget(
        "steps",
        steps.writing_steps,
        [
            ProbeKind("drop-step", steps.drop_step, once_settled="none"),
            ProbeKind("double-step", steps.double_step, once_settled="none"),
            ProbeKind("change-argument", steps.change_argument, once_settled="none"),
            ProbeKind("touch-bystander", steps.touch_bystander, once_settled="none"),
            ProbeKind("key-order", steps.key_order, harmless=True, once_settled="none"),
        ],
    ),
    ProbeTarget(
        "steps",
        lambda context: [context],
        [
            ProbeKind("swap-steps", steps.swap_steps, harmless_if=HarmlessIf("reorder-steps", steps.calls_commute)),
            ProbeKind("extra-step", steps.extra_step, once_settled="none"),
        ],
    ),
    ProbeTarget(
        "state",
        states.state_parts,
        [
            ProbeKind("change-effect", states.change_effect, explained_by="change-argument", once_settled="effect"),
            ProbeKind("change-bystander", states.change_bystander, once_settled="bystander"),
            ProbeKind("remove-bystander", states.remove_bystander, once_settled="bystander"),
            ProbeKind("duplicate-entry", states.duplicate_entry, once_settled="bystander"),
            ProbeKind("extra-entry", states.extra_entry, once_settled="bystander"),
        ],
    ),
    ProbeTarget("state", lambda context: [context], [ProbeKind("undo-effect", states.undo_effect)]),
    ProbeTarget(
        "expected",
        lambda context: [context],
        [ProbeKind("changed-expected", expected.changed_expected, every_case=False)],
    ),
    ProbeTarget(
        "files", lambda context: [context], [ProbeKind("drop-hunk", files.drop_hunk, in_lock_as="file-probes")]
    ),
)

_KINDS = tuple(kind for target in TARGETS for kind in target.kinds)


def _names(subject: Subject) -> frozenset[str]:
    return frozenset(kind.name for target in TARGETS if target.subject == subject for kind in target.kinds)


ANSWER_KINDS = _names("answer")
"""The names of the kinds that change the answer."""

STATE_KINDS = _names("state")
"""The names of the kinds that edit the final state directly, with one `tamper`."""

FIRST_CASES_KINDS = frozenset(kind.name for kind in _KINDS if not kind.every_case)
"""The names of the kinds that are not made for `every_case`."""

REWORDING_KINDS = frozenset(kind.name for kind in _KINDS if kind.rewords)
"""The names of the kinds that give the right answer in another form."""

EXPLAINED_BY_UNREAD_FIELD = frozenset(kind.name for kind in _KINDS if kind.explained_by_unread_field)
"""The names of the kinds whose survivors an unread field explains."""

SHOWS_UNREAD: Mapping[str, str] = MappingProxyType({k.name: k.shows_unread for k in _KINDS if k.shows_unread})
"""By the name of a kind, its `shows_unread`."""

HARMLESS_IF: Mapping[str, HarmlessIf] = MappingProxyType({k.name: k.harmless_if for k in _KINDS if k.harmless_if})
"""By the name of a kind, its `harmless_if`."""

EXPLAINED_BY: Mapping[str, str] = MappingProxyType({k.name: k.explained_by for k in _KINDS if k.explained_by})
"""By the name of a kind, its `explained_by`."""

GENERATORS = tuple(dict.fromkeys([kind.generator for kind in _KINDS] + [rule.name for rule in HARMLESS_IF.values()]))
"""The names under which a new lock lists the probes."""


def make_probes(context: ProbeContext, subjects: Container[Subject], generators: Container[str]) -> Iterator[Probe]:
    """One case's probes of the given subjects, in the order of `TARGETS`. Kinds outside `generators` are skipped."""
    for target in TARGETS:
        if target.subject in subjects and (kinds := [kind for kind in target.kinds if kind.generator in generators]):
            for part in target.parts(context):
                for kind in kinds:
                    yield from map(kind.probe, kind.vary(part))
