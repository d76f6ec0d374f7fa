"""Seeing the model calls of all code in a process. Nothing is imported or patched until an HTTP client is."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .log import CURRENT_LOG, CallLog, calls_of

_MODEL_SDKS = ("openai", "anthropic", "google.genai")
_STARTED_FOR = "_sealed_call_log"


class CallWatcher:
    """Making one starts the watching, for as long as the process lives. It opens nothing and starts no thread.

    A call belongs to the log that `CURRENT_LOG` names. A thread has no context of its own to say that, so it goes by
    who started it or gave it the work, or else by the only log that is running.
    """

    def __init__(self) -> None:
        self.running: set[CallLog] = set()
        """The logs of the trials under way. Whoever runs one keeps this up to date."""
        self._follows_threads = False
        self._patches: dict[str, Callable[[Any], None]] = {
            "httpx": self._patch_clients,
            "httpx2": self._patch_clients,
            "google.genai._api_client": _prefer_httpx,
        }
        for name in self._patches.keys() & sys.modules.keys():
            self._patches[name](sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Called by Python for each import. The module is found as usual, and patched once it has run."""
        if name not in self._patches:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        finders = (finder for finder in others if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader:
            spec.loader = _PatchingLoader(spec.loader, self._patches[name])  # type: ignore[assignment]
        return spec

    def load_prices(self) -> None:
        """Load the table of prices if a model's SDK is loaded, so that forks of this process need not each do it."""
        if not sys.modules.keys().isdisjoint(_MODEL_SDKS):
            from ..apis.cost import load_listed_prices

            load_listed_prices()

    def current_log(self) -> CallLog | None:
        """Whose calls the running code makes, if that can be told."""
        try:
            log = CURRENT_LOG.get()
        except LookupError:
            running = list(self.running)
            only = running[0] if len(running) == 1 else None
            log = getattr(threading.current_thread(), _STARTED_FOR, only)
            if log and not log.is_open:
                log = only
        return log if log and log.is_open else None

    def _patch_clients(self, library: ModuleType) -> None:
        from .clients import patch_clients

        # One library may be made to stand in for the other, and the user's own module may have its name.
        if hasattr(library, "AsyncClient") and not hasattr(library.AsyncClient.send, "is_watched"):
            patch_clients(library, self.current_log)
            library.AsyncClient.send.is_watched = True
        if not self._follows_threads:
            self._follows_threads = True
            self._follow_threads()
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(after_in_child=self._leave_trials)

    def _leave_trials(self) -> None:
        """A child that the agent forks has only copies of the logs, and must not report to the pool."""
        for log in self.running:
            log.is_open = False

    def _follow_threads(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        start = threading.Thread.start
        submit: Callable[..., Any] = ThreadPoolExecutor.submit

        @functools.wraps(start)
        def start_for_trial(thread: threading.Thread) -> None:
            # A thread that the agent starts as it loads serves whichever trial is running.
            if self.running or CURRENT_LOG in copy_context():
                setattr(thread, _STARTED_FOR, self.current_log())
            start(thread)

        @functools.wraps(submit)
        def submit_for_trial(executor: Any, function: Any, /, *positional: Any, **named: Any) -> Any:
            if self.running:
                function = functools.partial(_run_for, self.current_log(), function)
            return submit(executor, function, *positional, **named)

        threading.Thread.start = start_for_trial  # type: ignore[assignment]
        ThreadPoolExecutor.submit = submit_for_trial  # type: ignore[method-assign]


def _run_for(log: CallLog | None, function: Callable[..., Any], /, *positional: Any, **named: Any) -> Any:
    with calls_of(log):
        return function(*positional, **named)


class _PatchingLoader:
    def __init__(self, loader: Any, patch: Callable[[Any], None]) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module)


def _prefer_httpx(module: Any) -> None:
    """google-genai takes aiohttp for async calls whenever that is installed. Only a user's settings for it keep it."""
    client_type = getattr(module, "BaseApiClient", None)
    if (uses_aiohttp := getattr(client_type, "_use_aiohttp", None)) is None:
        return

    def uses_configured_aiohttp(client: Any) -> bool:
        options = client._http_options
        is_configured = getattr(options, "aiohttp_client", None) or getattr(options, "async_client_args", None)
        return bool(is_configured and uses_aiohttp(client))

    client_type._use_aiohttp = uses_configured_aiohttp  # type: ignore[union-attr]
