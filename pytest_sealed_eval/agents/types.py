"""Where an arm's trials can come from: a live agent, a checkout of one, a replay or a stored run."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from ..core.case import Attempt
from ..core.record import Usage
from ..core.values import Frozen, Json
from ..llm.calls.types import Prices
from .own_tools.types import OwnTool

AgentFunction = Callable[..., Any]
"""Takes `(input)`, `(input, tools)` or `(input, tools, trial)`; sync or async."""

MAX_REPLY = 16 * 2**20
"""How many bytes an agent in another process may send."""
TOO_LONG = f"the reply is longer than the limit of {MAX_REPLY // 2**20} MiB"
UNRELATED = "sealed-unrelated"
"""The git attribute by which a user says that a file affects nothing that the two agents share."""


class Agent(Frozen):
    """A live agent. In the worker, `loader` (`module:function`) is called with `options` and returns its function.

    `files` are source files that the worker cannot see being read, such as a command's script. `secrets` names
    environment variables whose values must be hidden. The worker starts in `cwd`, if given. Unless the function
    is `stateless`, which says that a call leaves nothing behind in the worker, no worker runs a case twice.
    `prices` hold for all its model calls. `own_tools` are its functions that tools of the world replace.
    The code of an agent that `is_service` runs elsewhere, so none of its files can be seen in use.
    For an agent at a git ref, `trees` has the working tree and the temporary checkout that stands in for it.
    """

    spec: str
    loader: str
    options: Json = None
    files: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    cwd: str | None = None
    stateless: bool = False
    prices: Prices | None = None
    own_tools: tuple[OwnTool, ...] = ()
    is_service: bool = False
    opens_files: bool = True
    """False for an agent of which nothing runs here but this package's own code."""
    trees: tuple[str, str] | None = None

    @property
    def world_tools(self) -> tuple[str, ...]:
        """Those that the suite's world must have."""
        return tuple(own.tool for own in self.own_tools)


class LocalServer(Frozen):
    """A process: its command line, the folder that it runs in, and when it last loaded its code at the latest."""

    command: str
    folder: Path
    started: float


class AgentUse(Frozen):
    """What the two agents of a run were seen to use, as in an `AgentIdentity`. `files` are those of today's agent."""

    files: Collection[Path]
    variables: Collection[str]
    outside: Collection[str]
    services: Collection[str]
    local_models: Collection[str]
    unseen: Collection[str]
    servers: Collection[LocalServer]
    """The visible processes behind those addresses."""
    stores: Collection[str]
    outside_today: Collection[str]
    """Those of the files `outside` that today's agent read, in folders where the other read nothing."""
    in_working_tree: Collection[Path]
    """The files and folders that a `git:` agent or its world used there."""

    @property
    def server_commands(self) -> str:
        """The servers' command lines, one to a line."""
        return "\n".join(each.command for each in self.servers)


class Suspects(Frozen):
    """What both agents share and a change may have altered. `files` are absolute paths.

    `servers` are addresses, or the names of programs and libraries that may reach one unseen.
    """

    files: Collection[str] = ()
    variables: Collection[str] = ()
    servers: Collection[str] = ()
    libraries: bool = False


class Checkout(Frozen):
    """A live agent as it was at `commit`. `lock` is the suite's lock at that commit, if it had one."""

    agent: Agent
    commit: str
    lock: bytes | None
    has_own_libraries: bool
    is_recorded: bool
    """Whether any agent has a recording at `commit`."""
    doubts: Callable[[bool], list[str]]
    """After its trials: each reason, with advice, to doubt that what ran was the agent of that commit.

    It is told whether some of the trials come from an earlier run, in which the checkout was not this one.
    """
    shared_doubts: Callable[[AgentUse], list[str]]
    """The like, for a change that may have reached it through what it shares with today's agent."""
    suspects: Callable[[AgentUse], Suspects]
    """What the doubts of both kinds are about, where that is known."""
    server_changes: Callable[[AgentUse, bool], list[str]]
    """At any time: the changed files that may alter a model server of the user's. It is told whether that is local."""
    switch_doubts: Callable[[Collection[Path]], list[str]]
    """The like, for a change that edits an agent, which used the given files, and also makes it the suite's agent."""
    stale_parts: Callable[[AgentUse], list[str]]
    """After its trials: each part of today's agent that is still as before the change, with advice."""
    is_same_as: Callable[[Collection[Path]], bool]
    """After its trials: whether nothing sets it apart from today's agent, which used the given files."""


def how_to_record(ref: str) -> str:
    """The remedy for every doubt about the agent at a git ref."""
    return (
        f"To settle it, run `pytest --sealed --sealed-record` on a clean checkout of {ref}, with that commit's "
        "own libraries, variables, services and built files. git: then compares with that recording too."
    )


class Replayed(Frozen):
    """One trial that was recorded elsewhere. With an `error` it has failed, whatever the attempt holds."""

    case: str
    attempt: Attempt
    error: str | None = None
    usage: Usage | None = None
    has_empty_steps: bool = False
    """Its row says that there were none, rather than leave them out."""


class ReplayedTrials(Frozen):
    """Trials that were recorded elsewhere, in order, and the files that they were read from."""

    trials: list[Replayed]
    files: list[Path]


class StoredRunName(Frozen):
    """A run of the store: its id, its folder or `last`."""

    name: str


TrialSource = Agent | Checkout | ReplayedTrials | StoredRunName
