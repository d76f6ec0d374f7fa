"""What an import makes of another tool's file."""

from ....core.values import Frozen, Json
from ....suite.validation import LEFTOVER

CHECK = "check"
"""The key of an item that names a function of the generated verifier, beside that function's arguments."""

Item = dict[str, Json]
"""One assertion of the source: an item of `assert`, a call of a check, or a leftover."""


class NotCarried(Exception):
    """Something has no equal here. The message says why."""


class ImportedCase(Frozen):
    """`shared` comes from what the source applies to every case, and `own` from the case itself."""

    name: str
    input: Json
    shared: list[Item]
    own: list[Item]
    expected: Json = None


class Imported(Frozen):
    """The source in our terms."""

    tool: str
    cases: list[ImportedCase]
    leftovers: list[Item]
    """Those that belong to no case."""
    models: dict[str, str]
    """The tool's own defaults for `assert_models`."""
    unused: list[str]
    """The keys that were not copied, since they decide no verdict."""
    modules: dict[str, str] = {}
    """The user's Python, by module name."""
    agents: list[Json] = []
    """The content of each agent file."""
    agent_gaps: list[str] = []
    """Why there are no more agent files."""


def leftover(why: object, source: Json = None) -> Item:
    """An item that stops sealing, with the `source` that it stands for."""
    return {LEFTOVER: {"why": str(why)} | ({} if source is None else {"source": source})}


def with_plain_braces(text: str) -> str:
    """A rubric or prompt in which nothing counts as a placeholder."""
    return text.replace("{", "\\{")
