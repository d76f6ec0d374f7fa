"""Steps of references and near misses that raise, and so may not do what their author meant."""

from collections.abc import Iterator, Sequence

from ...core.case import Case
from ...core.errors import Finding, Problem
from ...core.record import Record
from ...core.text import count, one_line, some

_MOST_LISTED = 5


def raised_steps(record: Record, *, writing: bool = False) -> list[str]:
    """A phrase for each step that raised or, with `writing`, each such step whose tool can change the world."""
    return [
        f"step {number} ({step.tool}) raised {one_line(step.error, 300)}"
        for number, step in enumerate(record.steps, 1)
        if step.error and not (writing and step.read_only)
    ]


def false_holds(references: Sequence[tuple[Case, Record]]) -> Iterator[Problem]:
    """Of cases that are `hold` only because their reference changed nothing, those where it tried to and broke."""
    broken = [(case, raised[0]) for case, record in references if (raised := raised_steps(record, writing=True))]
    advice = (
        "Repair the tool or the step, and seal the suite. If the world is meant to refuse, give the case "
        "`stance: hold`."
    )
    for case, cause in broken[:_MOST_LISTED]:
        message = f"the reference of case {one_line(case.id)} does nothing, because {cause}"
        yield Problem(message, case.file, case.line, advice)
    if others := [case.id for case, _ in broken[_MOST_LISTED:]]:
        yield Problem(f"the same holds for {count(len(others), 'more case')}: {some(others)}")


def raised_step_findings(examples: Sequence[tuple[str, str, Sequence[str]]]) -> Iterator[Finding]:
    """One finding about these examples, each given as its case's id, its description and its `raised_steps`."""
    if examples:
        listed = [f"in {subject}, {' and '.join(raised)}" for _, subject, raised in examples[:_MOST_LISTED]]
        yield Finding(
            "raised-step",
            f"A tool raised in {count(len(examples), 'example')}: {'; '.join(listed)}.",
            "Unless the world is meant to refuse the call, repair the tool or the step.",
            tuple(dict.fromkeys(case for case, _, _ in examples)),
        )
