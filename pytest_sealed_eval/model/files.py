"""Writing a file so that a crash leaves the old one or the new one."""

import os
from pathlib import Path

TEMPORARY_SUFFIX = ".sealed-tmp"


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Replace `path` in one step. `durable` waits for the disk, so that a power cut cannot empty the file either."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}{TEMPORARY_SUFFIX}")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
