"""Seeing the model calls of all code in a process. Nothing is imported or patched until an HTTP client is."""

import os
import sys
from types import ModuleType
from typing import Any

from ...core.after_import import patch_after_import
from ...core.trial_value import TrialValue
from .client_settings import remember_certificates
from .log import CURRENT_LOG, CallLog
from .unread import watch_aiohttp, watch_grpc, watch_http_client, watch_websockets

_MODEL_CLIENTS = ("openai", "anthropic", "google.genai", "httpx", "httpx2")


class CallWatcher:
    """Making one starts the watching, for as long as the process lives. It opens nothing and starts no thread.

    A call belongs to the log that `CURRENT_LOG` names. `TrialValue` says how that is told on a thread.
    """

    def __init__(self) -> None:
        self._log = TrialValue(CURRENT_LOG, trusts_starter=lambda log: log.is_open)
        self.running = self._log.running
        """The logs of the trials under way. Whoever runs one keeps this up to date."""
        self._follows_threads = False
        patches = dict.fromkeys(("httpx", "httpx2"), self._patch_clients)
        patch_after_import(
            {
                **patches,
                "google.genai._api_client": _prefer_httpx,
                "http.client": lambda module: watch_http_client(module, self.current_log),
                "aiohttp.client": lambda module: watch_aiohttp(module, self.current_log),
                "grpc._channel": lambda module: watch_grpc(module, self.current_log),
                "grpc.aio._channel": lambda module: watch_grpc(module, self.current_log),
                "websockets.protocol": lambda module: watch_websockets(module, self.current_log),
                "ssl": remember_certificates,
            }
        )

    def load_prices(self) -> None:
        """Load the table of prices if an SDK or HTTP client is loaded, so that forks need not each do it."""
        if not sys.modules.keys().isdisjoint(_MODEL_CLIENTS):
            from ..apis.cost import load_listed_prices

            load_listed_prices()

    def current_log(self) -> CallLog | None:
        """Whose calls the running code makes, if that can be told."""
        log = self._log.get()
        return log if log and log.is_open else None

    def _patch_clients(self, library: ModuleType) -> None:
        from .clients import patch_clients

        # One library may be made to stand in for the other, and the user's own module may have its name.
        if hasattr(library, "AsyncClient") and not hasattr(library.AsyncClient.send, "is_watched"):
            patch_clients(library, self.current_log)
            library.AsyncClient.send.is_watched = True
        if not self._follows_threads:
            self._follows_threads = True
            self._log.follow_threads()
            if hasattr(os, "register_at_fork"):
                os.register_at_fork(after_in_child=self._leave_trials)

    def _leave_trials(self) -> None:
        """A child that the agent forks has only copies of the logs, and must not report to the pool."""
        for log in self.running:
            log.is_open = False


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
