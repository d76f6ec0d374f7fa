"""What a stored run says of its suite and its agents."""

from ..core.record import Arm
from ..core.values import Frozen


class AgentIdentity(Frozen):
    """An arm's agent: its spec, and the SHA-256 of each project file that it was seen to use, by path from the root.

    `default` says that the spec came from `sealed.yaml`. `commit` stands in for the files of a `git:` agent.
    `variables`, `env_files` and `libraries` hold fingerprints, the first two made with `salt`. `unseen_variables` says
    that the agent may have read more variables than it was seen to.
    """

    spec: str
    files: dict[str, str] = {}
    default: bool = False
    commit: str | None = None
    variables: dict[str, str] = {}
    env_files: dict[str, str] = {}
    libraries: dict[str, str] = {}
    unseen_variables: bool = False
    salt: str = ""
    doubted: bool = False
    """Its trials may not be those of its own code and data, as when a `git:` agent ran on today's."""
    held_to: str = ""
    """The run whose recording of a `git:` agent the candidate is held to, also when it is resumed."""
    service_files: dict[str, str] = {}
    """For a service, the SHA-256 of each project file that it may be made of."""
    listings: dict[str, str] = {}
    """For each file that the agent looked for, as a pattern, a hash of the names that matched.

    One that it looked for in vain is as `hide_names` writes it. Runs without `folders` also have the likes of `*.md`.
    """
    folders: dict[str, tuple[str, ...]] = {}
    """The names in each project folder that it listed."""
    outputs: tuple[str, ...] = ()
    """The paths that it wrote in those folders, with `#` for each number."""
    kept: tuple[str, ...] = ()
    """The files that it read and that trials write, in this run or an earlier one."""
    outside: tuple[str, ...] = ()
    """In a run with a `git:` agent, the data files that it read and that are outside the repository."""
    in_working_tree: tuple[str, ...] = ()
    """For a `git:` agent, the files and folders that it or its world used there and not in its checkout."""
    services: tuple[str, ...] = ()
    """Each `host:port` or Unix socket that it tried to connect to, but for seen model calls and the trial's tools."""
    unread_services: tuple[str, ...] = ()
    """Those that a command connected to. What it sent is not seen, so they may be models."""
    stores: tuple[str, ...] = ()
    """For a candidate beside a live baseline, the services, files and clients by which its import may fill a store."""
    local_models: tuple[str, ...] = ()
    """Each `host:port` on this machine or a private network at which it called a model."""
    unseen: tuple[str, ...] = ()
    """The names of the programs and compiled libraries by which it may have reached more files and services."""
    left: dict[str, str] = {}
    """For each project file that it reads and then writes, the SHA-256 as the run ended, or "" if it was killed."""
    stamps: dict[str, str] = {}
    """For each data file outside the project that it read, a fingerprint as the run ended."""
    caches: tuple[str, ...] = ()
    """Files from which its trials seem to have been answered."""
    offered: tuple[tuple[str, str], ...] = ()
    """Each tool that it offered to a model, with "" and with each of its parameters."""
    late_calls: tuple[tuple[str, str], ...] = ()
    """The case and the tool of each call that came after its trial had ended, and so was not graded."""
    denied: tuple[str, ...] = ()
    """Files that it uses, and that confinement kept from it."""
    stale_rows: bool = False
    """Its trials are the first rows of a replay that seems to have been appended to."""
    needs_baseline: bool = False
    """Its trials come from a run that had a baseline and was not released."""
    made_in: str = ""
    """If its trials come from a stored run, the id of the run that first made them."""

    @property
    def is_unsound(self) -> bool:
        """Whether its trials may not show what the agent does."""
        return bool(self.doubted or self.caches or self.late_calls)


class Header(Frozen):
    """`run.json`. `files` is the suite's manifest at the time, and `path` its folder from the project's root.

    `beside` has the folders of the suites that had run lately and were still there, so were not moved to `path`.
    """

    format: int
    id: str
    started: str
    suite: str
    path: str
    version: str | None
    digest: str
    files: dict[str, str]
    agents: dict[Arm, AgentIdentity]
    recorded: bool = False
    beside: tuple[str, ...] = ()

    @property
    def made_in(self) -> str:
        """The id of the run that made the candidate's trials. Ids sort by time."""
        candidate = self.agents.get("candidate")
        return (candidate and candidate.made_in) or self.id
