"""What the launcher keeps of a command's output, and when it ends the command."""

import os
import sys

import pytest

from pytest_sealed_eval.core.launcher import Exited, ProcessLimits, run
from support.project import is_running, wait_until


def python(folder, program, input=b"", limits=None):
    return run([sys.executable, "-c", f"import subprocess, sys\n{program}"], folder, os.environ, input, limits)


def test_limits_decide_what_is_kept_of_each_stream(tmp_path):
    echo = "sys.stdout.write(input()); sys.stdout.flush(); sys.stderr.write('warning'); sys.exit(3)"
    assert python(tmp_path, echo, b"answer") == Exited(3, b"answer", b"warning")
    assert python(tmp_path, echo, b"answer", ProcessLimits(log_bytes=4, output_bytes=6)) == Exited(
        3, b"answer", b"ning"
    )
    assert python(tmp_path, echo, b"answer", ProcessLimits(log_bytes=10)) == Exited(3, b"", b"werwarning")


def test_a_command_that_floods_its_output_is_ended(tmp_path):
    exited = python(tmp_path, "while True: print('x' * 1000)", limits=ProcessLimits(log_bytes=10, output_bytes=5000))
    assert exited.code != 0
    assert 5000 < len(exited.output) < 100_000


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_time_limit_also_ends_what_a_command_leaves_behind(tmp_path):
    leave_child = "print(subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)']).pid)"
    child = int(python(tmp_path, leave_child, limits=ProcessLimits(log_bytes=100, seconds=30)).log)
    wait_until(lambda: not is_running(child), 5)
    with pytest.raises(TimeoutError, match=r"timed out after 0\.05 seconds"):
        python(tmp_path, "import time; time.sleep(60)", limits=ProcessLimits(log_bytes=100, seconds=0.05))
