"""A process that has imported pytest, and forks for each test run. It never runs any of a task's code itself.

For each request it gets the descriptor for the output and then a line of JSON, and answers with two lines: the id of
the fork, and how that ended.
"""

import gc
import os
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

import msgspec
import pytest

from ...core.confinement.mechanisms import confine, prepare
from ...core.confinement.types import Confinement, ConfinementError
from . import result_collector
from .copy_hider import hide_copies
from .types import ForkEnd, PytestRequest

_WARM_UP_MODULE = "test_sealed_warm_up"


def serve(control: socket.socket, start_up_modules: Collection[str]) -> None:
    """Serve until the socket closes. `start_up_modules` are those that Python had before it ran any of this."""
    _warm_up()
    with control.makefile("rb") as lines:
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            request = msgspec.json.decode(lines.readline(), type=PytestRequest)
            reason_in, reason_out = os.pipe()
            if not (pid := os.fork()):
                os.close(control.detach())
                os.close(reason_in)
                _run(request, descriptors[0], reason_out, start_up_modules)
            os.close(descriptors[0])
            os.close(reason_out)
            control.sendall(b"%d\n" % pid)
            with open(reason_in, errors="replace") as reason:
                unconfined = reason.read()
            _, status, usage = os.wait4(pid, 0)
            end = ForkEnd(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, unconfined)
            control.sendall(msgspec.json.encode(end) + b"\n")


def _warm_up() -> None:
    """pytest imports much only once it runs, so it gets a run with a test of ours."""
    prepare(Confinement("namespace"))  # This only imports what confining takes.
    with tempfile.TemporaryDirectory(dir=os.curdir) as folder:
        test = Path(folder, f"{_WARM_UP_MODULE}.py")
        test.write_text("def test():\n    assert [1] == [2]\n")
        search_path = sys.path.copy()
        pytest.main([str(test), "-c", os.devnull, f"--rootdir={folder}", "--noconftest", "--capture=no", "--tb=short"])
        sys.path[:] = search_path
        sys.modules.pop(_WARM_UP_MODULE, None)
    sys.stdout.flush()
    gc.freeze()  # Collections in a fork would otherwise copy every page.


def _run(request: PytestRequest, output: int, reason: int, start_up_modules: Collection[str]) -> NoReturn:
    try:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        try:
            confine(request.confinement, request.folder)
        except ConfinementError as error:
            os.write(reason, os.fsencode(str(error)))
            raise
        os.close(output)
        os.close(reason)
        _take_on(request.environment)
        if request.hider:
            hide_copies(request.hider)
        if request.processor_seconds:
            signal.setitimer(signal.ITIMER_PROF, request.processor_seconds)
        sys.argv[:] = request.arguments
        result_collector.main(start_up_modules)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _take_on(environment: dict[str, str]) -> None:
    """Become what a Python that was started with these variables would be."""
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    search_path = environment.get("PYTHONPATH")
    entries = [os.path.abspath(entry) for entry in search_path.split(os.pathsep)] if search_path else []
    sys.path[:] = dict.fromkeys(entries + sys.path)
