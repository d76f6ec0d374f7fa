"""What a pool and its workers say to each other.

The pool writes JSON lines: a `Setup`, then batches of `[ticket, job]`. A worker answers in lines of a tag, a ticket, a
space and JSON.
"""

import msgspec

from ..agents.types import Agent
from ..core.errors import Problem
from ..core.values import Frozen, Json

READY = b"R"  # The service has loaded: a `Ready`.
FATAL = b"F"  # The work cannot go on: a `Fatal`.
SOURCES = b"S"  # Project files that were used so far: a `Sources`.
EVENT = b"E"  # Something to keep in case the job is lost.
PHASE = b"P"  # The same, and the job's clock starts again.
WAIT = b"W"  # The job starts over after this many seconds.
TURN = b"T"  # Among jobs that share the process, this one now holds the thread.
THREADS = b"H"  # Such jobs also use other threads, so the turn no longer tells which of them crashes.
DONE = b"D"  # The job's result.
AWAY = b"A"  # The job was given up, because the provider stayed away.
YIELD = b"Y"  # The rest of the batch is handed back.
RETIRE = b"Q"  # The process may harbour a runaway job, and should get no more.

BATCH_SECONDS = 0.02
"""Quick jobs travel in batches of about this much work, because a round trip costs more than an instant trial."""

EXIT_SECONDS = 2.0
"""How long an idle worker gets to run its exit handlers."""


class Setup(Frozen):
    """`service` (`module:Class`) is built from `options`. Files that it opens under `root` are watched."""

    service: str
    options: Json
    root: str
    debug: bool = False


class Ready(Frozen):
    """`shared` says that jobs run side by side in the process."""

    shared: bool
    info: Json = None


class Fatal(Frozen):
    usage: bool
    problems: tuple[Problem, ...]


class Sources(Frozen):
    """`started` has the files that commands named, and "" if any process was started. `variables` were set."""

    imported: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    started: frozenset[str] = frozenset()
    variables: frozenset[tuple[str, str]] = frozenset()

    def __or__(self, other: "Sources") -> "Sources":
        return Sources(*map(frozenset.union, msgspec.structs.astuple(self), msgspec.structs.astuple(other)))


class Job(Frozen, array_like=True):
    """All that an agent's process learns of a case. `input` is JSON text, so that each reader gets its own copy."""

    case: str
    trial: int
    faced: str
    seed: int
    input: msgspec.Raw
    fixture: msgspec.Raw


class AgentSetup(Frozen):
    """All that an agent's process receives. `code` holds the world's files alone. `timeout` is None when debugging."""

    agent: Agent
    world: str | None
    code: dict[str, bytes]
    folder: str
    timeout: float | None
    patience: float
    scratch: str = ""
    path: list[str] = []
    """pytest's `sys.path`, on which a hook's loader is found."""
