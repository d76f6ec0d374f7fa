"""A service that is not the agent that it is taken for: an old process on the port, or today's code twice."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from ...agents.external.templates import fill_variables
from ...agents.mentions import SCRIPT
from ...agents.types import Agent, LocalServer
from ...core.files import sha256_of
from ...core.text import some
from ...core.values import Json
from ...workers.fingerprints import is_setting

_LOOPBACK = re.compile(r"(?i)(?<=://)(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])(?=[:/?]|$)")
_PORT = re.compile(r"""(?<=[:='" ])\d{4,5}(?=[/'" ])""")
_CLOCK_ERROR = 2
"""Seconds. The time at which a process started is known no better."""
_START_UP = 60
"""Seconds in which a service may write a file of settings, such as one with its port."""


def one_service(candidate: Agent, baseline: Agent, files: Collection[str], root: Path) -> list[str]:
    """A doubt, with advice, if the agents send the same requests to two processes that are alike.

    `files` are the project's, by path from `root`.
    """
    now, before = as_sent(candidate), as_sent(baseline)
    differ_in_port = now != before and _without_ports(now) == _without_ports(before)
    if not differ_in_port or not _are_alike(now["url"], before["url"], files, root):
        return []
    return [
        "The candidate and the baseline are both today's code, started in the same way, so no change could show.",
        "Start the older service from a checkout of its own, on another port, or record it with --sealed-record.",
    ]


def stale_service(agent: Agent, files: Mapping[str, str], root: Path) -> list[str]:
    """A doubt, with advice, if the process on this machine that answered cannot have the project's `files`.

    These are hashes by path from `root`. A process that runs in no copy of the project, such as a proxy, is trusted.
    """
    url = as_sent(agent)["url"]
    with suppress(psutil.Error, OSError, ValueError):
        for process in listeners(url):
            folder = project_of(process, root)
            if stale := _missed_files(process, folder, files, root):
                return [
                    f"The candidate's service (process {process.pid}, in {folder}) may lack today's {some(stale)}.",
                    "Stop that process, start the service from this project's folder, and run afresh.",
                ]
    return []


def started_as(addresses: Collection[str]) -> list[LocalServer]:
    """Each visible process that listens at one of some `host:port` addresses."""
    found = []
    for address in addresses:
        with suppress(psutil.Error, OSError, ValueError):
            for each in listeners(f"tcp://{address}"):
                found.append(LocalServer(" ".join(each.cmdline()[1:]), Path(each.cwd()), _started(each) + _CLOCK_ERROR))
    return found


def as_sent(agent: Agent) -> Json:
    """A service's options with their variables filled in, and with one name for loopback."""
    options = fill_variables(agent.options)
    return options | {"url": _LOOPBACK.sub("localhost", options["url"]).rstrip("/")}


def _without_ports(value: object) -> str:
    return _PORT.sub("", repr(value))


def _are_alike(candidate_url: str, baseline_url: str, files: Collection[str], root: Path) -> bool:
    """Whether the baseline's process has today's files, as after it reloaded them, and the candidate's settings."""

    def start_of(process: psutil.Process) -> str:
        settings = sorted(each for each in process.environ().items() if is_setting(each[0]))
        return _without_ports((process.cwd(), process.cmdline(), settings))

    with suppress(psutil.Error, OSError, ValueError):
        for now, before in product(listeners(candidate_url), listeners(baseline_url)):
            if project_of(before, root) == root and start_of(now) == start_of(before):
                last_edit = max((root / path).stat().st_mtime for path in files)
                return last_edit < _started(before) + _CLOCK_ERROR
    return False


def _started(process: psutil.Process) -> float:
    """A server that reloads its code starts a new child for that."""
    return float(max(each.create_time() for each in (process, *process.children(recursive=True))))


def listeners(url: str) -> list[psutil.Process]:
    """Those of an address on loopback, but not pytest itself, in which a fixture may have started the service."""
    if not _LOOPBACK.search(url):
        return []
    port = urlsplit(url).port
    sockets = (each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN and each.pid)
    processes = [psutil.Process(each.pid) for each in sockets if each.laddr and each.laddr.port == port]
    return [process for process in processes if process != psutil.Process()]


def project_of(process: psutil.Process, root: Path) -> Path:
    """The folder that a process runs in or, for one below `root` that is no other checkout, `root`."""
    folder = Path(process.cwd().removesuffix(" (deleted)"))
    return root if folder.is_relative_to(root.resolve()) and not (folder / ".git").exists() else folder


def _missed_files(process: psutil.Process, folder: Path, files: Mapping[str, str], root: Path) -> list[str]:
    """Those that differ in the process's folder, or were edited after it started."""
    present = [path for path in files if (folder / path).is_file()]
    if 2 * len(present) <= len(files):
        return []
    started = _started(process)

    def is_missed(path: str) -> bool:
        allowed = _CLOCK_ERROR if SCRIPT.fullmatch(path) else _START_UP
        return sha256_of(folder / path) != files[path] or (folder / path).stat().st_mtime > started + allowed

    # One that changed during the run is the service's own output.
    return [path for path in present if sha256_of(root / path) == files[path] and is_missed(path)]
