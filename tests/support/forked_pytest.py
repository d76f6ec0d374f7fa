"""`python -m pytest` in a fork of a process that has imported pytest and the plugin: half the cost of a small run.

The fork is a process of its own, in which nothing has run yet. Run as a script, this file is the process that forks.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module

READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")
"""How the variables begin that only a new interpreter would heed."""
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
LONGEST_MESSAGE = 2**20
USED_BY_EVERY_RUN = ("plugin.session", "calibration.audit", "calibration.calibrate", "runs.recorder", "runs.rounds")


def can_fork(env):
    """Whether a fork can stand for a new interpreter with these variables. In a benchmark it never can."""

    def read_at_start(variables):
        return {name: value for name, value in variables.items() if name.startswith(READ_AT_START)}

    in_test = "PYTEST_CURRENT_TEST" in os.environ and threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and in_test and read_at_start(env) == read_at_start(ENVIRONMENT)


def run_forked(arguments, cwd, env, timeout):
    """What `subprocess.run` would return for `python -m pytest` with these arguments."""
    server = _server()
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8") as out, tempfile.TemporaryFile("w+", encoding="utf-8") as err:
        socket.send_fds(server, [json.dumps([arguments, str(cwd), env]).encode()], [writing, err.fileno()])
        os.close(writing)
        pid = int(server.recv(LONGEST_MESSAGE))
        limit = threading.Timer(timeout, os.kill, (pid, signal.SIGKILL))
        limit.start()
        try:
            printed = out.read()
        finally:
            code = int(server.recv(LONGEST_MESSAGE))
            timed_out = limit.finished.is_set()
            limit.cancel()
        if timed_out:
            raise subprocess.TimeoutExpired(arguments, timeout, printed)
        err.seek(0)
        return subprocess.CompletedProcess(arguments, code, printed, err.read())


@cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, __file__, str(theirs.fileno())]
        process = subprocess.Popen(command, env=ENVIRONMENT, pass_fds=[theirs.fileno()], **streams)
    # In reverse order: the server ends once the socket is closed.
    atexit.register(process.communicate)
    atexit.register(ours.close)
    return ours


def _serve(client):
    """Returns only in a fork, which is then ready to run pytest."""
    for plugin in import_module("_pytest.config").default_plugins:
        import_module(f"_pytest.{plugin}")
    for module in ("pdb", *(f"pytest_sealed_eval.{name}" for name in USED_BY_EVERY_RUN)):
        import_module(module)
    gc.freeze()
    while True:
        request, outputs, _, _ = socket.recv_fds(client, LONGEST_MESSAGE, 2)
        if not request:
            sys.exit()
        if not (pid := os.fork()):
            client.close()
            return _enter(*json.loads(request), outputs)
        for descriptor in outputs:
            os.close(descriptor)
        client.send(b"%d" % pid)
        client.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _enter(arguments, cwd, env, outputs):
    for standard, descriptor in enumerate(outputs, 1):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[0] = os.getcwd()
    sys.argv[1:] = arguments
    sys.orig_argv[1:] = ["-m", "pytest", *arguments]


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)
