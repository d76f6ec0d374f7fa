"""What a pool and its workers say to each other.

The pool writes JSON lines: a `Setup`, then `JobBatch`es. Each message of a worker is one line: a tag, a
job id, a space and JSON.
"""

import msgspec

from ..agents.types import Agent
from ..core.confinement.types import Confinement, Mount
from ..core.conversation import UserPlan
from ..core.errors import Problem
from ..core.values import Frozen, Json
from ..core.workspace_settings import WorkspaceSettings
from ..llm.calls.types import CallSettings
from ..llm.replies.types import ReplySettings

READY = b"R"  # The service has loaded: a `Ready`.
TEMPLATE = b"K"  # The service has loaded, and this process does no jobs but is forked for them.
FATAL = b"F"  # The work cannot go on: a `Fatal`.
SOURCES = b"S"  # Project files that were used so far: a `Sources`.
EVENT = b"E"  # Something to keep in case the job is lost.
PHASE = b"P"  # The same, and the job's clock starts again.
RUNNING = b"T"  # Among jobs that share the process, this one now holds the thread.
THREADS = b"H"  # Such jobs also use other threads, so RUNNING no longer tells which of them crashes.
DONE = b"D"  # The job's result.
UNAVAILABLE = b"A"  # The job met an outage: the arguments of its `Unavailable`.
SPOILED = b"O"  # The same, but the job still runs. If it is lost, it counts as having met that outage.
WAITING = b"W"  # The job waits for a provider, so its time limit moves by so many seconds.
BATCH_CUT = b"Y"  # The batch is taking too long, so the jobs with these ids are returned undone.
SPENT = b"X"  # The process takes no more jobs, and is to exit in its own time.
RETIRE = b"Q"  # The process may still be running a job that timed out, and should get no more.

BATCH_SECONDS = 0.02
"""Quick jobs travel in batches of about this much work, because a round trip costs more than an instant trial."""

EXIT_SECONDS = 2.0
"""How long an idle worker gets to run its exit handlers."""

WATCH_SECONDS = 2.0
"""For how long after its last trial a worker first waits for late tool calls, if any can come."""

ENDING_SECONDS = WATCH_SECONDS + EXIT_SECONDS

LONGEST_BATCH_SECONDS = 3 * BATCH_SECONDS
"""A job that would start later than this after its batch did is returned undone."""


class JobBatch(Frozen, array_like=True):
    """Jobs with their ids, as a worker receives them. Of jobs that share a process, at most `at_once` run at a time."""

    jobs: list[tuple[int, msgspec.Raw]]
    at_once: int


def pack(tag: bytes, job_id: int, payload: bytes) -> bytes:
    """A worker's message, with its line ending."""
    return b"%b%d %b\n" % (tag, job_id, payload)


def unpack(message: bytes) -> tuple[bytes, int, bytes]:
    """The tag, job id and payload of a worker's message, given without its line ending."""
    head, _, payload = message.partition(b" ")
    return head[:1], int(head[1:]), payload


class Setup(Frozen):
    """`service` (`module:Class`) is built from `options`. Files that it opens under `root` are watched.

    With `forks`, the process becomes a template if that is safe. With a `mount`, each worker sees a folder of its own
    under the source at the target.
    """

    service: str
    options: Json
    root: str
    debug: bool = False
    forks: bool = False
    confinement: Confinement = Confinement()
    """It holds before anything is loaded."""
    temporary: str = ""
    """A folder to serve as TMPDIR under it."""
    mount: Mount | None = None
    traces: bool = False
    """Whether what the processes that it starts use is watched too."""


class Ready(Frozen):
    """A service has loaded. `shared` says that its jobs run side by side in the process."""

    shared: bool
    info: Json = None


class Fatal(Frozen):
    """Why a worker cannot go on. `usage` says that the command is at fault, and not the suite."""

    usage: bool
    problems: tuple[Problem, ...]


class Sources(Frozen):
    """The project's files that a worker has used, by absolute path. `|` gives the union of two.

    `started` has the files that commands named or ran, and "" if any process was started. `variables` has the name and
    value of each environment variable that was set, and `consulted` the name of each that was looked up, with "" if all
    were gone through. `libraries` has the top-level names of the installed modules that were imported, and
    `node_modules/NAME` for those of Node.
    """

    imported: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    started: frozenset[str] = frozenset()
    variables: frozenset[tuple[str, str]] = frozenset()
    consulted: frozenset[str] = frozenset()
    libraries: frozenset[str] = frozenset()
    listed: frozenset[str] = frozenset()
    """The folders whose entries were gone through."""
    loaded: frozenset[str] = frozenset()
    """The data files, also outside the project, that the agent tried to read before it had written them anew."""
    of_system: frozenset[str] = frozenset()
    """What a command opened in the system's folders, other than libraries. A job may have put data there."""
    made: frozenset[str] = frozenset()
    """The folders that it tried to make, and the files that it tried to write and then read, wherever they are."""
    services: frozenset[str] = frozenset()
    """Each `host:port` or Unix socket that it tried to connect to, but for seen model calls and the trial's tools."""
    unread_services: frozenset[str] = frozenset()
    """Those that a command connected to. What it sent is not seen, so they may be models."""
    local_models: frozenset[str] = frozenset()
    """Each `host:port` on this machine or a private network at which it called a model."""
    unseen: frozenset[str] = frozenset()
    """The names of the programs and compiled libraries by which it may have reached more files and services."""
    asked_for: frozenset[str] = frozenset()
    """The project's files of which a Python agent asked whether they exist, or that it failed to import."""
    renamed: frozenset[str] = frozenset()
    """The paths in the project to which a Python agent moved something."""
    offered: frozenset[tuple[str, str]] = frozenset()
    """Each tool that it offered to a model, with "" and with each of its parameters."""
    late_calls: frozenset[tuple[str, str]] = frozenset()
    """The case and the tool of each call that came after its trial had ended."""

    @property
    def data(self) -> frozenset[str]:
        """The data files that it read, wherever they are."""
        return self.loaded | self.of_system

    @property
    def paths(self) -> frozenset[str]:
        """The files and folders that it read, listed or looked for."""
        return self.read | self.loaded | self.listed | self.asked_for

    def __or__(self, other: "Sources") -> "Sources":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Sources(*(ours | theirs for ours, theirs in pairs))


class Job(Frozen, array_like=True):
    """All that an agent's process learns of a case. `input` is JSON text, so that each reader gets its own copy."""

    case: str
    trial: int
    faced: str
    seed: int
    input: msgspec.Raw
    fixture: msgspec.Raw
    plan: UserPlan | None = None
    """None in a suite with no conversations."""
    round: int = 0
    """As in a record."""


class AgentSetup(Frozen):
    """All that an agent's process receives. `code` holds the world's files alone. `timeout` is None when debugging."""

    agent: Agent
    world: str | None
    code: dict[str, bytes]
    folder: str
    timeout: float | None
    calls: CallSettings
    scratch: str = ""
    path: list[str] = []
    """pytest's `sys.path`, on which a hook's loader is found."""
    replies: ReplySettings | None = None
    workspace: WorkspaceSettings | None = None
    late_seconds: float = 0
    """For how long a world stays open after the agent has answered, at least."""
    secrets: dict[str, str] = {}
    """Those known when the run began, to keep from a simulated user. They never leave this machine."""

    @property
    def mount(self) -> str | None:
        """Where the agent's worker shows the workspace. A service runs elsewhere, and gets the real path."""
        return self.workspace.mount if self.workspace and not self.agent.is_service else None
