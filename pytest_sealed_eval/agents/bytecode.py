"""Keeping an agent from running as it was before an edit."""

import os
from collections.abc import Callable
from importlib.machinery import SourceFileLoader

_INSTALLED = ("site-packages", "dist-packages")


def ignore_stale_bytecode() -> None:
    """From now on, compile a module of the project again if its file has changed since its bytecode was written.

    Python goes by the file's size and its time in whole seconds, which a quick edit keeps, and so does a build that
    sets all times alike. Nothing can set the time of a file's last change of status.
    """
    get_data: Callable[[SourceFileLoader, str], bytes] = SourceFileLoader.get_data
    standard_library = os.path.dirname(os.__file__) + os.sep

    def get_fresh_data(loader: SourceFileLoader, path: str) -> bytes:
        source = loader.path
        is_library = source.startswith(standard_library) or any(folder in source for folder in _INSTALLED)
        if not is_library and os.fspath(path).endswith(".pyc") and os.stat(path).st_ctime <= os.stat(source).st_ctime:
            raise FileNotFoundError(path)
        return get_data(loader, path)

    SourceFileLoader.get_data = get_fresh_data  # type: ignore[method-assign,assignment]
