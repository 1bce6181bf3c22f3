"""An address of the proxy that one process was given. Its traffic belongs to the turn that the process is playing."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from ci_eval import limits
from ci_eval.evidence import traffic
from ci_eval.evidence.exchange import Exchange
from ci_eval.formats.evidence import Evidence, OnCalls
from ci_eval.model.record import still_going
from ci_eval.proxy.keys import Keys
from ci_eval.proxy.providers import PROVIDERS
from ci_eval.reuse.cassette import Cassette
from ci_eval.reuse.meter import Meter
from ci_eval.worker.leftovers import LEFTOVER_SECONDS

_STRAY = "The model was also asked between two turns, so it is not known whose calls those are."
_UNDER_WAY = "A request to the model was still under way when the agent had finished."
_NEVER_QUIET = "The server was still asking its model when the trial's time was up."
_WENT_ROUND = (
    r"(?i)(?<!line )(?<![:.])\b401\b|authentication.?error|unauthori[sz]ed|(invalid|incorrect).{0,12}key|key not valid",
    "A client may have gone round the proxy, with the stand-in key that `observe` gives the agent. Let it take its "
    "address from the provider's usual variable, or set `calls_complete: true` to give the agent the real key.",
)
_TWO_ADDRESSES = (
    "baseURL and endpoint are mutually exclusive",
    "Azure's client refuses the address that `observe` sets for OpenAI. Write `observe: {azure: URL}`.",
)


# Given the names of the tools on offer, why the model must not be asked.
OfferFault = Callable[[Iterable[str]], str | None]


class Asker(NamedTuple):
    """Whose requests these are."""

    role: str
    cassette: Cassette


class ProxyRoute:
    def __init__(
        self, host: str, providers: Mapping[str, str], on_close: Callable[[str], object], outside: Cassette | None
    ) -> None:
        """`outside` is for what the process asks before its first turn."""
        self.token = os.urandom(16).hex()
        self.url, self._providers, self._on_close = f"http://{host}/{self.token}", providers, on_close
        self.keys = Keys()
        self._changed = threading.Condition()
        self._asker = Asker("target", outside or Cassette(Meter(), {}))
        self._offer_fault: OfferFault | None = None
        self._on_calls: OnCalls | None = None
        self._fault: str | None = None
        self._exchanges: list[Exchange] = []
        # Uploads and the like, which show nothing of what the model did.
        self._free: list[Exchange] = []
        # Each with a way to ask whether its client has hung up.
        self._under_way: dict[Exchange, Callable[[], bool]] = {}
        self._unfinished: list[str] = []
        self._is_playing = self._has_played = self._was_awaited = self._has_stray = False
        self._last_active = -math.inf

    def variables(self, environment: Mapping[str, str], *, holds_keys: bool = False) -> dict[str, str]:
        self.keys = Keys(self._providers if holds_keys else (), environment)
        found = {
            name: f"{self.url}/{provider}"
            for provider in self._providers
            for name in PROVIDERS[provider].address_variables
        }
        # A company's proxy cannot reach this machine's loopback. The agent may yet read of one in its own settings.
        exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
        if exempt != "*":
            found |= dict.fromkeys(["no_proxy", "NO_PROXY"], ",".join(filter(None, [exempt, "127.0.0.1"])))
        # So that a set in a prompt has the same order in every process.
        found["PYTHONHASHSEED"] = environment.get("PYTHONHASHSEED") or "0"
        return found | self.keys.stand_ins

    def begin(
        self, role: str, cassette: Cassette, offer_fault: OfferFault | None = None, on_calls: OnCalls | None = None
    ) -> None:
        with self._changed:
            self._offer_fault, self._on_calls, self._fault = offer_fault, on_calls, None
            self._asker, self._is_playing, self._has_played = Asker(role, cassette), True, True
            self._was_awaited = False

    def fault_in(self, exchange: Exchange) -> str | None:
        """Why the model must not be asked: it would be offered a faked tool that nothing stands in front of."""
        if not self._offer_fault:
            return None
        fault = self._offer_fault(exchange.offered)
        self._fault = self._fault or fault
        return fault

    def wait_until_quiet(self, seconds: float) -> None:
        """Before a turn, this lets the late work of the last one end. Within a turn, it takes in that turn's own."""
        deadline = time.monotonic() + seconds + limits.QUIET_SECONDS
        with self._changed:
            if self._is_playing:
                self._last_active = time.monotonic()
            while (left := self._time_to_quiet()) > 0 and time.monotonic() < deadline:
                self._changed.wait(left)
            if not self._is_playing and not self._was_awaited:
                # They were the last turn's, whose checks had no use for them.
                self._has_stray = False
            self._unfinished += [_NEVER_QUIET] if left > 0 else []
            self._was_awaited = True

    def _time_to_quiet(self) -> float:
        return limits.QUIET_SECONDS - (0 if self._under_way else time.monotonic() - self._last_active)

    def end(self) -> Evidence:
        """Raises CapReached if a cap kept one of the turn's requests from being sent."""
        with self._changed:
            # An agent may answer a moment before its model's response has ended.
            self._changed.wait_for(lambda: self._under_way.keys().isdisjoint(self._exchanges), LEFTOVER_SECONDS)
            exchanges, unfinished, doubts = self._exchanges, self._unfinished, [_STRAY] if self._has_stray else []
            for exchange in self._under_way.keys() & exchanges:
                exchange.is_abandoned |= not exchange.status and self._under_way[exchange]()
                unfinished += [] if exchange.is_abandoned else [_UNDER_WAY]
            self._asker = self._asker._replace(cassette=self._asker.cassette.only_counting())
            self._exchanges, self._unfinished, self._is_playing, self._has_stray = [], [], False, False
            free, self._free = self._free, []
            if not self._was_awaited:
                self._last_active = time.monotonic()
        if cap := next((exchange.cap for exchange in exchanges + free if exchange.cap), None):
            raise cap
        may_go_round = self.keys.stand_ins and all(exchange.status not in (400, 401, 403) for exchange in exchanges)
        advice = (_TWO_ADDRESSES, _WENT_ROUND) if may_go_round else (_TWO_ADDRESSES,)
        # No other source knows what will come of these.
        gaps = [gap for reason in unfinished for gap in still_going(reason)]
        evidence = traffic.read(exchanges, doubts)
        # Their time is the trial's too.
        requests = (*evidence.requests, *(exchange.as_request() for exchange in free if exchange.is_reused))
        return replace(evidence, advice=advice, requests=requests, fault=self._fault).with_gaps(*gaps)

    @contextmanager
    def carry(self, exchange: Exchange, has_hung_up: Callable[[], bool]) -> Iterator[Asker]:
        with self._changed:
            asker = self._asker
            if not exchange.is_free:
                self._under_way[exchange] = has_hung_up
                if self._is_playing:
                    self._exchanges.append(exchange)
                # What a process asks as it starts is no trial's. Later, it may be that of any trial that it serves.
                elif self._has_played and not exchange.is_harmless:
                    self._has_stray = True
            elif self._is_playing and not exchange.is_aside:
                self._free.append(exchange)
        try:
            yield asker
            self._tell_of_calls(exchange)
        finally:
            with self._changed:
                if self._under_way.pop(exchange, None):
                    self._last_active = time.monotonic()
                self._changed.notify_all()

    def tell_of_results(self, last: Exchange) -> None:
        """Before its request is sent on, since that holds the results of the calls before it."""
        if not (self._on_calls and last in self._exchanges):
            return
        with self._changed:
            ended = [exchange for exchange in self._exchanges if exchange.ended or exchange not in self._under_way]
        # A generator, since most cases have no use for how a call ended.
        names = (call.name for exchange in ended if exchange.answer for call in exchange.answer.calls)
        self._on_calls(names, lambda: [traffic.read(ended, next_request=last.request)], have_ended=True)

    def _tell_of_calls(self, last: Exchange) -> None:
        if not (self._on_calls and last in self._exchanges and last.answer):
            return
        with self._changed:
            ended = [exchange for exchange in self._exchanges if exchange is last or exchange not in self._under_way]
        self._on_calls([call.name for call in last.answer.calls], lambda: [traffic.read(ended)])

    def close(self) -> None:
        self._on_close(self.token)
