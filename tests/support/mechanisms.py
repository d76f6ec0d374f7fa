"""Running pytest on a machine that lacks a mechanism of confinement, or as an ordinary user."""

import ctypes
import errno
import os
import platform
import shutil
import stat
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_sealed_eval.core.confinement.mechanisms import best_mechanism, prepare
from pytest_sealed_eval.core.confinement.types import Confinement
from support.project import REPOSITORY, Result

NOBODY = 65534
_UNSHARE = {"x86_64": 272, "aarch64": 97}.get(platform.machine())
_CREATE_LANDLOCK_RULESET = 444
_REFUSED_CALLS = {"namespace": [], "landlock": [_UNSHARE], "none": [_UNSHARE, _CREATE_LANDLOCK_RULESET]}
_LOAD_NUMBER, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER = 22, 38, 2


def require(mechanism):
    """Skip the test unless this machine has the mechanism."""
    if sys.platform != "linux":
        pytest.skip("confinement needs Linux")
    from pytest_sealed_eval.core.confinement import landlock

    if not {"namespace": best_mechanism() == "namespace", "landlock": landlock.is_available(), "none": True}[mechanism]:
        pytest.skip(f"this machine has no {mechanism}")


def pytest_under(mechanism, project, *arguments, user="anybody", env=None):
    """`project.pytest` where `mechanism` is the best there is, as "root", an "ordinary" user, or whoever runs this."""
    require(mechanism)
    if None in _REFUSED_CALLS[mechanism]:
        pytest.skip("the number of the call `unshare` is not known for this processor")
    if user == "root" and os.geteuid():
        pytest.skip("needs root")
    if (user, mechanism) == ("ordinary", "namespace") and not os.geteuid() and not _has_user_namespaces():
        pytest.skip("an ordinary user has no namespace on this machine")
    options = {"cwd": project.root, "env": project.env | (env or {}), "capture_output": True, "text": True}
    drop_root = _becoming_nobody(project) if user == "ordinary" and not os.geteuid() else lambda: None

    def before_pytest():
        drop_root()
        refuse_calls(mechanism)

    report = project.root / "report.json"
    command = [sys.executable, "-m", "pytest", "--sealed", f"--sealed-json={report}", *arguments]
    return Result(subprocess.run(command, preexec_fn=before_pytest, timeout=120, **options), report)


def _has_user_namespaces():
    command = ["unshare", "--map-root-user", "--mount", "true"]
    return shutil.which("unshare") and not subprocess.run(command, user=NOBODY, cwd="/", capture_output=True).returncode


def _becoming_nobody(project):
    """Give `nobody` the folder around the project, and return what makes a child process that user."""
    if not Path(sys.prefix).stat().st_mode & stat.S_IXOTH:
        pytest.skip("an ordinary user cannot enter this virtual environment")
    subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", project.root.parent], check=True)
    # Python may be installed in root's home. The child then sees that folder with nothing but Python in it.
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, REPOSITORY)]
    closed = {str(folder) for path in needed for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH}
    if closed:
        require("namespace")
    show_python = prepare(Confinement("namespace" if closed else "none", tuple(closed), tuple(map(str, needed))))

    def become_nobody():
        show_python(None)
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)

    return become_nobody


def refuse_calls(mechanism):
    """Take the better mechanisms from this process and its children, with a seccomp filter as a container does."""
    if not _REFUSED_CALLS[mechanism]:
        return
    steps = [(_LOAD_NUMBER, 0, 0, 0)]
    for number in _REFUSED_CALLS[mechanism]:
        steps += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _FAIL | errno.EPERM)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    assert prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0)) == 0
    assert prctl(_PR_SET_SECCOMP, word(_FILTER), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
