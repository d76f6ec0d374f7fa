"""What a suite says about conversations: the simulated user's prompt, and the `turns` and `persona` of its cases."""

from collections.abc import Iterator, Sequence

from ..core.case import Case
from ..core.conversation import ConversationSettings, UserPlan, UserSettings
from ..core.errors import Problem
from ..core.files import MARKER
from ..core.placeholders import check_placeholders, fill, placeholders
from ..core.values import Json, as_text
from .settings import Settings, normal_path
from .snapshot import Snapshot

_DEFAULT_PROMPT = """\
You play a person who is talking to an assistant. This is who you are, what you know and what you want:

{persona}

Write only your own next message, briefly and in your own words. Tell what you know when it is needed, not all at \
once. If you are asked for something that is not written above, say that you do not know it. Never act as the \
assistant."""

_HOW_TO_STOP = """\
Once the assistant has finished what you want, or has made clear that it will not, reply with only {stop}. \
The assistant never reads that reply, so do not send it along with a request or a confirmation."""


def prompt_file(settings: ConversationSettings | None) -> str | None:
    """The path of the simulated user's prompt, if the suite has one."""
    return normal_path(settings.user.prompt) if settings and settings.user and settings.user.prompt else None


def read_plans(
    snapshot: Snapshot, settings: Settings, cases: Sequence[Case]
) -> tuple[dict[str, UserPlan], list[Problem]]:
    """The plan of each case that is a conversation, by its id, and what is wrong with any."""
    if "conversation" in settings.broken:
        return {}, []
    conversation = settings.config.conversation
    user = conversation.user if conversation else None
    problems = list(_settings_problems(settings, user)) if user else []
    file, prompt = prompt_file(conversation), _DEFAULT_PROMPT
    if file:
        if file not in snapshot.files:
            fault = settings.missing(("conversation", "user", "prompt"), file)
            return {}, [*problems, settings.source.problem(*fault)]
        try:
            prompt = snapshot.read(file).decode("utf-8-sig").replace("\r\n", "\n").strip()
            check_placeholders(prompt, ("persona", "stop"))
        except UnicodeError:
            return {}, [*problems, Problem("is not UTF-8 text", file, advice="Save it as UTF-8.")]
        except ValueError as error:
            return {}, [*problems, Problem(str(error), file)]

    plans = {}
    for case in cases:
        if not case.is_conversation:
            continue
        problems += _case_problems(case, conversation)
        try:
            is_simulated = case.persona is not None
            instructions = _instructions(prompt, case.persona, user.stop) if user and is_simulated else None
            plans[case.id] = UserPlan(case.turns, conversation, instructions)
        except ValueError as error:
            problems.append(Problem(f"{file}: {error}", case.file, case.line, "Give the persona that field."))
    return plans, problems


def _instructions(prompt: str, persona: Json, stop: str) -> str:
    """The prompt, with whatever it leaves out. A user who is not told how to stop would fail every agent."""
    parts = [fill(prompt, {"persona": persona, "stop": stop})]
    if not any(path.startswith("persona") for path in placeholders(prompt)):
        parts.append(as_text(persona))
    if stop not in parts[0]:
        parts.append(_HOW_TO_STOP.format(stop=stop))
    return "\n\n".join(parts)


def _settings_problems(settings: Settings, user: UserSettings) -> Iterator[Problem]:
    from ..llm.chat import RESERVED

    for name in sorted(user.settings.keys() & RESERVED):
        path = ("conversation", "user", "settings", name)
        yield settings.source.problem(path, f"`settings` cannot hold {name!r}", "Remove it.")


def _case_problems(case: Case, conversation: ConversationSettings | None) -> Iterator[Problem]:
    def problem(message: str, advice: str) -> Problem:
        return Problem(message, case.file, case.line, advice)

    if case.persona is not None and not (conversation and conversation.user):
        advice = f"Name its model in {MARKER}, as in `conversation: {{user: {{model: gpt-4o-mini}}}}`."
        yield problem("the case has a `persona`, and the suite has no simulated user to play it", advice)
    if isinstance(case.persona, str) and not case.persona.strip():
        yield problem("`persona` is empty", "Write what the user knows and wants, or remove it.")
    if case.turns and case.input is None:
        yield problem("the case has `turns` and no `input`", "Move the user's first message to `input`.")
    if None in case.turns:
        yield problem("one of `turns` is empty", "Write the user's message there, or remove the item.")
    if conversation and len(case.turns) >= conversation.max_turns:
        message = f"the case has {len(case.turns) + 1} messages, and `max_turns` is {conversation.max_turns}"
        yield problem(message, "No agent could pass it. Raise `conversation.max_turns`, or shorten the case.")
