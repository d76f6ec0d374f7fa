"""Contracts on the steps of a trial, to call from a check. Each returns None or fails the check, and says why."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from ..core.other_calls import all_calls
from ..core.record import Step
from ..core.text import count, one_line, some
from ..core.values import Json, as_text, is_blank, listed


def assert_before(steps: Sequence[Step], first: str, then: str, *, same: Iterable[str] = ()) -> None:
    """Each call of `then` comes after a successful call of `first`, with equal values for the arguments in `same`.

    A trial that never calls `then` keeps the contract.
    """
    names = [same] if isinstance(same, str) else list(same)
    done = []
    for position, step in enumerate(steps, 1):
        key = [step.args.get(name) for name in names]
        absent = set(names) - step.args.keys()
        if absent and step.tool in (first, then) and step.error is None:
            raise AssertionError(f"step {position} called {step.tool} without {some(sorted(absent))}")
        if step.tool == then and key not in done:
            alike = f" with the same {some(names)}" if names else ""
            raise AssertionError(f"step {position} called {then} before any successful call of {first}{alike}")
        if step.tool == first and step.error is None and key not in done:
            done.append(key)


def assert_only_tools(steps: Sequence[Step], *allowed: str) -> None:
    """No other tool was called, even in vain, or outside the world."""
    for position, step in enumerate(all_calls(steps), 1):
        if step.tool not in allowed:
            caller = f"step {position}" if position <= len(steps) else "outside the world, the model"
            raise AssertionError(f"{caller} called {one_line(step.tool)}; allowed: {', '.join(allowed) or 'none'}")


def assert_at_most(steps: Sequence[Step], limit: int, tool: str | None = None) -> None:
    """There were at most `limit` steps, or calls of `tool`. Those that raised or were outside the world count too."""
    made = [step.tool for step in all_calls(steps) if tool in (None, step.tool)]
    if len(made) > limit:
        found = f"{count(len(made), 'call')} of {tool}" if tool else f"{count(len(made), 'step')} ({some(made)})"
        raise AssertionError(f"{found}, but the limit is {limit:,}")


def assert_fresh(steps: Sequence[Step], read: str, then: str) -> None:
    """Each call of `then` rests on a successful call of `read`, made since anything last could have changed.

    Any call of a tool that is not read-only could have, even one that raised.
    """
    stale: str | None = f"before any successful call of {read}"
    for position, step in enumerate(steps, 1):
        if step.tool == then and stale:
            raise AssertionError(f"step {position} called {then} {stale}")
        if step.tool == read and step.error is None:
            stale = None
        elif not step.read_only and not stale:
            stale = f"without calling {read} again after step {position} ({one_line(step.tool)})"


def assert_complete(steps: Sequence[Step], read: str, *fields: str) -> None:
    """`read` was called, and its last result, or each row of it, has all the fields, none null or empty text."""
    position, result = _last_result(steps, read)
    if is_blank(result) or result in ([], {}):
        raise AssertionError(f"step {position}: {read} returned nothing")
    for row in listed(result):
        if missing := [name for name in fields if not isinstance(row, dict) or is_blank(row.get(name))]:
            raise AssertionError(f"step {position}: {read} returned no {some(missing)} in {one_line(as_text(row))}")


def assert_recent(steps: Sequence[Step], read: str, field: str, *, now: str, within: timedelta) -> None:
    """The last result of `read`, or each row of it, has an ISO 8601 time in `field` that is `within` of `now`.

    `now` comes from the case, never from the clock, so that a record gets the same grade tomorrow. The zone is UTC
    unless a time gives its own.
    """
    present = _parse_time(now)
    assert_complete(steps, read, field)
    position, result = _last_result(steps, read)
    for row in listed(result):
        found = f"step {position}: {read} returned {field} {one_line(as_text(row[field]))}"
        try:
            age = present - _parse_time(row[field])
        except (TypeError, ValueError):
            raise AssertionError(f"{found}, which is no ISO 8601 time") from None
        if abs(age) > within:
            raise AssertionError(f"{found}, which is {abs(age)} from {now}; the limit is {within}")


def _last_result(steps: Sequence[Step], tool: str) -> tuple[int, Json]:
    calls = [(position, step) for position, step in enumerate(steps, 1) if step.tool == tool]
    if not calls:
        raise AssertionError(f"{tool} was never called")
    position, step = calls[-1]
    if step.error is not None:
        raise AssertionError(f"step {position}: {tool} raised {one_line(step.error)}")
    return position, step.result


def _parse_time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
