"""A process that has imported pytest, and forks for each test run. It never runs any of a task's code itself.

For each request it gets the descriptor for the output and then a line of JSON, and answers with two lines: the id of
the fork, and how that ended.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Collection
from typing import NoReturn

import msgspec
import pytest

from ...core.confinement.mechanisms import confine
from ...core.confinement.types import ConfinementError
from . import result_collector
from .types import ForkEnd, ForkRequest


def serve(control: socket.socket, start_up_modules: Collection[str]) -> None:
    """Serve until the socket closes. `start_up_modules` are those that Python had before it ran any of this."""
    _warm_up()
    with control.makefile("rb") as lines:
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            request = msgspec.json.decode(lines.readline(), type=ForkRequest)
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
    """pytest imports much only once it runs, so it gets a run with no tests."""
    for mechanism in ("landlock", "namespace"):
        importlib.import_module(f"...core.confinement.{mechanism}", __package__)
    with tempfile.TemporaryDirectory() as empty:
        pytest.main(["-qq", "-c", os.devnull, "--noconftest", "-p", "no:cacheprovider", "--capture=no", empty])
    sys.stdout.flush()
    gc.freeze()  # Collections in a fork would otherwise copy every page.


def _run(request: ForkRequest, output: int, reason: int, start_up_modules: Collection[str]) -> NoReturn:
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
