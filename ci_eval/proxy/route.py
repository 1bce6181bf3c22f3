"""An address of the proxy that one process was given. Its traffic belongs to the turn that the process is playing."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from ci_eval.evidence import traffic
from ci_eval.evidence.exchange import Exchange
from ci_eval.formats.evidence import Evidence
from ci_eval.proxy.providers import VARIABLES
from ci_eval.reuse.cassette import Cassette
from ci_eval.reuse.meter import Meter
from ci_eval.worker.recorder import LEFTOVER_SECONDS

_STRAY = "The model was also asked between two turns, so it is not known whose calls those are."
_UNDER_WAY = "A request to the model was still under way when the agent had finished."


class Asker(NamedTuple):
    """Whose requests these are."""

    role: str
    cassette: Cassette


_NOBODY = Asker("", Cassette(Meter(), {}))


class ProxyRoute:
    def __init__(self, host: str, providers: Mapping[str, str], on_close: Callable[[str], object]) -> None:
        self.token = os.urandom(16).hex()
        self._url, self._providers, self._on_close = f"http://{host}/{self.token}", providers, on_close
        self._changed = threading.Condition()
        self._asker = _NOBODY
        self._exchanges: list[Exchange] = []
        self._under_way: set[Exchange] = set()
        self._has_played = self._has_stray = False

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        found = {name: f"{self._url}/{provider}" for provider in self._providers for name in VARIABLES[provider]}
        if any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
            # A company's proxy cannot reach this machine's loopback.
            exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
            found |= dict.fromkeys(["no_proxy", "NO_PROXY"], ",".join(filter(None, [exempt, "127.0.0.1"])))
        return found

    def begin(self, role: str, cassette: Cassette) -> None:
        with self._changed:
            self._asker, self._has_played = Asker(role, cassette), True

    def end(self) -> Evidence:
        """Raises CapReached if a cap kept one of the turn's requests from being sent."""
        with self._changed:
            # An agent may answer a moment before its model's response has ended.
            is_calm = self._changed.wait_for(lambda: not self._under_way, LEFTOVER_SECONDS)
            exchanges, doubts = (
                self._exchanges,
                ([_STRAY] if self._has_stray else []) + ([] if is_calm else [_UNDER_WAY]),
            )
            self._asker, self._exchanges, self._under_way, self._has_stray = _NOBODY, [], set(), False
        if cap := next((exchange.cap for exchange in exchanges if exchange.cap), None):
            raise cap
        return traffic.read(exchanges, doubts)

    @contextmanager
    def carry(self, exchange: Exchange) -> Iterator[Asker]:
        with self._changed:
            asker = self._asker
            if not exchange.is_harmless and asker is _NOBODY:
                # What a process asks as it starts is no trial's. Later, it may be that of any trial that it serves.
                self._has_stray |= self._has_played
            elif not exchange.is_harmless:
                self._exchanges.append(exchange)
                self._under_way.add(exchange)
        try:
            yield asker
        finally:
            with self._changed:
                self._under_way.discard(exchange)
                self._changed.notify_all()

    def close(self) -> None:
        self._on_close(self.token)
