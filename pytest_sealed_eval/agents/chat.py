"""A chat model as an agent: an agent file with `model`. chat_loop.py runs it."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ..core.errors import Problem, UsageError, import_extra
from ..core.placeholders import check_placeholders, placeholders
from ..core.values import Frozen, Json, NonEmptyStr
from ..llm.calls.types import PricesField
from .git.paths import CheckoutPaths
from .spec import AgentAtRef, LiveSpec
from .types import Agent

if TYPE_CHECKING:
    from ..llm.chat import Endpoint


class ChatFile(Frozen):
    """A chat model as an agent."""

    model: Annotated[NonEmptyStr, Meta(description="The model's name, as the server knows it.")]
    system: Annotated[NonEmptyStr | None, Meta(description="The system prompt.")] = None
    prompt: Annotated[
        NonEmptyStr | None,
        Meta(description="The user's message, with {input} or {input.field}. Default: the input itself."),
    ] = None
    settings: Annotated[dict[str, Json], Meta(description="More fields for each request, such as temperature.")] = {}
    base_url: Annotated[
        NonEmptyStr | None,
        Meta(description="The address of an OpenAI-compatible server. Default: OPENAI_BASE_URL, or else OpenAI."),
    ] = None
    api_key_env: Annotated[str | None, Meta(description="The name of the environment variable that holds the key.")] = (
        None
    )
    max_steps: Annotated[int, Meta(ge=1, description="The most requests for one reply to the user.")] = 20
    timeout: Annotated[float, Meta(gt=0, description="Seconds after which a silent request fails the trial.")] = 600
    prices: PricesField = None


class ChatSpec(LiveSpec):
    """A chat model. It has no prefix, so `text` is the path of its agent file."""

    options: ChatFile

    file_key = "model"
    file_noun = "a chat model"
    file_type = ChatFile

    def describe(self) -> Agent:
        """The agent. Raises `UsageError` if no trial could run."""
        from ..llm.chat import endpoint

        where = endpoint(self.options.base_url, self.options.api_key_env)
        if problems := [replace(problem, file=self.text) for problem in _problems(self.options, where)]:
            raise UsageError(*problems)
        # Importing the SDK takes about a second, which this process can spare itself when it is there.
        if not find_spec("openai"):
            import_extra("openai", "chat")
        secrets = (where.key_variable,) if where.key_variable else ()
        options = msgspec.to_builtins(self.options)
        loader = f"{__package__}.chat_loop:load"
        return Agent(
            self.text, loader, options, secrets=secrets, stateless=True, opens_files=False, prices=self.options.prices
        )

    def at_ref(self, paths: CheckoutPaths) -> AgentAtRef:
        """The same agent, since its file is all there is of it."""
        return AgentAtRef(self.describe())


def _problems(options: ChatFile, where: "Endpoint") -> Iterator[Problem]:
    from ..llm.chat import RESERVED

    # A key pasted in place of its variable's name must not be repeated in a message.
    if options.api_key_env is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", options.api_key_env):
        yield Problem("api_key_env must name an environment variable, in capitals", advice="Keep keys out of files.")
    elif problem := where.problem():
        yield problem
    for name in sorted(options.settings.keys() & RESERVED):
        yield Problem(f"settings cannot hold {name!r}", advice="Remove it.")
    try:
        check_placeholders(options.prompt or "", ("input",))
    except ValueError as error:
        yield Problem(f"prompt: {error}")
    if options.prompt and not any(placeholders(options.prompt)):
        yield Problem("prompt has no placeholder, so the model would never see the case", advice="Add {input} to it.")
    if any(path.partition(".")[0] == "input" for path in placeholders(options.system or "")):
        yield Problem("system is sent as it is, so nothing fills its {input}", advice="Move that part to prompt.")
