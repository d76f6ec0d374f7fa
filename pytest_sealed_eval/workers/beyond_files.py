"""Naming the services that an agent connects to, and whatever it uses whose own files and services are not seen."""

import functools
import os
import re
import socket
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any

from ..core.values import plain
from ..llm.calls.log import CURRENT_LOG

_NAME_SERVICE_PORTS = (53, 853, 5353)
_NO_SERVICE = re.compile(
    r"(/var)?/run/(nscd|systemd|avahi-daemon|dbus)/.*|/var/lib/sss/.*|/dev/log"
    r"|openaipublic\.blob\.core\.windows\.net:443"  # From there tiktoken downloads its tables, and checks their hashes.
)
_NOT_THE_AGENT = ("platform", "uuid", "ctypes.util", "pytest_sealed_eval.llm.simulated_user")
"""The first three start programs such as `uname` to learn about the machine."""
_OWN_INPUT_AND_OUTPUT = """
    psycopg psycopg2 MySQLdb mariadb _mysql_connector pyodbc pymssql oracledb cx_Oracle ibm_db couchbase aerospike
    adbc_driver_manager connectorx apsw pysqlite3 libsql libsql_experimental duckdb chdb kuzu lmdb plyvel rocksdict
    _dbm _gdbm grpc pycurl curl_cffi primp zmq confluent_kafka uvloop temporalio obstore
    lancedb lance faiss chromadb_rust_bindings milvus_lite hnswlib annoy usearch voyager nmslib tantivy xapian
    pyarrow polars deltalake h5py tables netCDF4 onnxruntime llama_cpp ctranslate2 fasttext
"""
_UNSEEN_MODULES = {name: name.removesuffix("_rust_bindings").lstrip("_") for name in _OWN_INPUT_AND_OUTPUT.split()} | {
    # These start processes with no audit event, or one that does not name them.
    "multiprocessing.popen_fork": "multiprocessing",
    "multiprocessing.popen_spawn_posix": "multiprocessing",
    "multiprocessing.popen_spawn_win32": "multiprocessing",
    "multiprocessing.popen_forkserver": "multiprocessing",
    "joblib.externals.loky.backend.popen_loky_posix": "joblib",
}


class ServiceNames:
    """Making one starts remembering, for as long as the process lives, which name each IP address was found by."""

    def __init__(self) -> None:
        self._hosts: dict[tuple[str, int], str] = {}
        look_up = socket.getaddrinfo

        @functools.wraps(look_up)
        def remembering(host: Any, *positional: Any, **named: Any) -> Any:
            found = look_up(host, *positional, **named)
            if host:
                self._hosts.update({(str(ip), int(port)): os.fsdecode(host) for *_, (ip, port, *_) in found})
            return found

        socket.getaddrinfo = remembering

    def of(self, address: Any) -> str | None:
        """`host:port`, or the path of a Unix socket. None for what is no service, such as a name server."""
        match address:
            case (str(ip), int(port), *_) if port and port not in _NAME_SERVICE_PORTS:
                host = self._hosts.get((ip, port), ip)
                name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            case str() | bytes() if address:
                path = os.fsdecode(address)
                name = f"@{path[1:]}" if path.startswith("\0") else os.path.abspath(path)
            case _:
                return None
        return None if _NO_SERVICE.fullmatch(name) else name


def unseen_libraries(modules: Iterable[str]) -> set[str]:
    """Those behind `modules` that open files or connections in compiled code, which raises no audit event."""
    return {_UNSEEN_MODULES[name] for name in modules if name in _UNSEEN_MODULES}


def program_name(words: Any) -> str:
    """The program of a command that is a list of words or a text. For a shell, it is the first that the shell runs."""
    listed = [os.fsdecode(word) for word in (words if isinstance(words, list | tuple) else [words])]
    if len(listed) == 1 and not os.path.exists(listed[0]):
        listed = listed[0].split()
    elif listed[:2] == ["/bin/sh", "-c"]:
        listed = " ".join(listed[2:]).split()
    programs = (word for word in listed if not re.match(r"\w+=", word))
    name: str = plain(os.path.basename(next(programs, sys.executable).strip("\"'")))
    return name


def works_for_agent() -> bool:
    """Whether the running code is not the world's, a model call's, a simulated user's or that of `platform`."""
    if CURRENT_LOG.get(True) is None:  # The world runs, and each model call is sent, with no log of calls.
        return False
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__") in _NOT_THE_AGENT or frame.f_code.co_name.endswith("socketpair"):
            return False
        frame = frame.f_back
    return True
