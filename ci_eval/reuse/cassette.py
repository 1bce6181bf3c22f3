"""One trial's requests to models: answered from the baseline while they match, and kept for the next."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ci_eval.formats.usage import Charge
from ci_eval.model.answers import Answer, packed, unpacked
from ci_eval.model.record import ToolCall
from ci_eval.reuse.matching import key_of
from ci_eval.reuse.meter import Meter
from ci_eval.text import jsontext
from ci_eval.text.masking import mask, shown_url

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange

# By role.
Prices = Mapping[str, Callable[[Charge], float | None]]


class Playback(NamedTuple):
    """What came of a trial's requests."""

    answers: list[Answer]
    # Why the stored answers did not serve to the end.
    difference: str | None
    # The difference came before any stored answer, so it owes nothing to how the stored trial went.
    differs_from_start: bool


class Cassette:
    """With `stored`, a baseline's trial is being played again. With `keeps`, this trial may become one."""

    def __init__(self, meter: Meter, prices: Prices, stored: Sequence[Answer] = (), *, keeps: bool = False) -> None:
        self._meter, self._prices, self._keeps = meter, prices, keeps
        self._lock = threading.Lock()
        self._stored, self._unused = len(stored), unpacked(stored)
        self._answers: list[Answer] = []
        self._difference: str | None = None
        self._differs_from_start = False
        # Something was asked whose answer cannot be stored.
        self._is_spoiled = False

    def only_counting(self) -> "Cassette":
        """For requests that are no part of this trial."""
        return Cassette(self._meter, self._prices)

    @property
    def is_replaying(self) -> bool:
        return bool(self._stored) and not self._difference

    @property
    def unused(self) -> tuple[str, ...]:
        """The keys of the stored answers that may yet be given."""
        return tuple(answer.key for answer in self._unused) if self.is_replaying else ()

    def recall(self, role: str, exchange: "Exchange") -> Answer | None:
        """With no answer, the request is to be sent. Raises CapReached if it may not be."""
        if exchange.is_harmless:
            return None
        with self._lock:
            found = self._match(role, exchange) if self.is_replaying else None
            # The judge's request finishes a trial that is paid for.
            self._meter.count_request(reused=found is not None, may_refuse=role != "judge")
            self._answers += [found] if found else []
        return found

    def _match(self, role: str, exchange: "Exchange") -> Answer | None:
        asked = _unanswered(role, exchange)
        for index, answer in enumerate(self._unused):
            if answer.key == asked.key:
                return self._unused.pop(index)
        from ci_eval.reuse.differences import describe

        self._differs_from_start = role == "target" and len(self._unused) == self._stored
        self._difference = describe([answer for answer in self._unused if answer.role == role], asked)
        return None

    def keep(self, role: str, exchange: "Exchange") -> None:
        """For a request that was sent. An error is never stored, nor is a secret."""
        if role in self._prices and exchange.charge:
            self._meter.spend(self._prices[role](exchange.charge) or 0.0)
        # The request that follows one that the agent gave up on stands for it.
        if exchange.is_harmless or exchange.is_abandoned:
            return
        if self._keeps and exchange.is_whole and not _holds_secret(exchange):
            body, seconds = exchange.text or "", round(exchange.seconds, 3)
            answer = replace(_unanswered(role, exchange), media_type=exchange.media_type, body=body, seconds=seconds)
            with self._lock:
                self._answers.append(answer)
        # The request that follows an outage stands for it.
        elif self._keeps and not exchange.outage:
            self._is_spoiled = True

    def playback(self) -> Playback:
        """After the trial."""
        difference = self._difference
        if self._unused and not difference:
            difference = f"A request that the baseline has, to {self._unused[0].url}, was not made."
        answers = packed(self._answers) if self._keeps and not self._is_spoiled else []
        return Playback(answers, difference, self._differs_from_start)


def _holds_secret(exchange: "Exchange") -> bool:
    """In a stream, a secret is whole only once its pieces are joined."""
    events = exchange.answer.events if exchange.answer else ()
    texts = [jsontext.as_text(event.arguments) if isinstance(event, ToolCall) else event.text for event in events]
    return any(mask(text) != text for text in [exchange.text or "", *texts])


def _unanswered(role: str, exchange: "Exchange") -> Answer:
    key = key_of(role, exchange.method, exchange.url, exchange.headers, exchange.body)
    return Answer(key, shown_url(exchange.url), exchange.request_text, role=role)
