"""An address of the proxy that one process was given. Its traffic belongs to the turn that the process is playing."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from ci_eval.evidence.exchange import Exchange
from ci_eval.evidence.observations import Traffic
from ci_eval.proxy.providers import VARIABLES
from ci_eval.reuse.cassette import Tap
from ci_eval.worker.recorder import LEFTOVER_SECONDS


class ProxyRoute:
    def __init__(self, host: str, providers: Mapping[str, str], on_close: Callable[[str], object]) -> None:
        self.token = os.urandom(16).hex()
        self._url, self._providers, self._on_close = f"http://{host}/{self.token}", providers, on_close
        self._changed = threading.Condition()
        self._tap: Tap | None = None
        self._exchanges: list[Exchange] = []
        self._under_way: set[Exchange] = set()
        self._has_played = self._has_stray = False
        # Processes that were forked from this lane's, and kept its URL, by the address that they connect from.
        self.forks: dict[str, ProxyRoute] = {}
        # Requests that came while no turn was being played.
        self.strays = 0
        self.port = int(host.rpartition(":")[2])

    def serving(self, client: str) -> "ProxyRoute":
        return self.forks.get(client, self)

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        found = {name: f"{self._url}/{provider}" for provider in self._providers for name in VARIABLES[provider]}
        if any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
            # A company's proxy cannot reach this machine's loopback.
            exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
            found |= dict.fromkeys(["no_proxy", "NO_PROXY"], ",".join(filter(None, [exempt, "127.0.0.1"])))
        return found

    def begin(self, tap: Tap) -> None:
        with self._changed:
            self._tap, self._has_played = tap, True

    def finish(self) -> Traffic:
        """The turn's traffic. An agent may answer a moment before its model's response has ended."""
        with self._changed:
            is_calm = self._changed.wait_for(lambda: not self._under_way, LEFTOVER_SECONDS)
            traffic = Traffic(list(self._exchanges), is_calm, self._has_stray)
            self._tap, self._exchanges, self._under_way, self._has_stray = None, [], set(), False
        return traffic

    @contextmanager
    def carry(self, exchange: Exchange) -> Iterator[Tap]:
        with self._changed:
            tap = self._tap
            if not exchange.is_harmless:
                if tap:
                    self._exchanges.append(exchange)
                    self._under_way.add(exchange)
                else:
                    self._note_stray()
        try:
            yield tap or Tap()
        finally:
            with self._changed:
                self._under_way.discard(exchange)
                self._changed.notify_all()

    def _note_stray(self) -> None:
        """What a process asks as it starts is no trial's. Later, it may be that of any trial that it serves."""
        self.strays += 1
        self._has_stray |= self._has_played

    def close(self) -> None:
        self._on_close(self.token)
