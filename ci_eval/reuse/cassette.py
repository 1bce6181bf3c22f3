"""One trial's requests to models: answered from the baseline while they match, and kept for the next."""

import re
import threading
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from ci_eval.errors import CapReached
from ci_eval.model.answers import Answer, packed, unpacked
from ci_eval.model.record import ToolCall, Usage
from ci_eval.text import jsontext
from ci_eval.text.masking import mask, shown_url

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange

# These say who asks, or how the bytes travel. Any other header may change the answer, so it must match.
_NO_INFLUENCE = (
    r"host|connection|keep-alive|content-(length|encoding)|transfer-encoding|accept-(encoding|language)|user-agent|date"
    r"|cookie|sec-.*|x-stainless-.*|x-goog-api-client|traceparent|tracestate|baggage|sentry-trace|x-server-timeout"
    r"|.*(request|session|trace|correlation)[-_]?id|x-b3-.*|x-datadog-.*|langsmith-trace"
)
_CREDENTIAL = r"(^|[-_])((api)?key|token|secret|password|auth|authorization)$"


class Counter(Protocol):
    """The run's count of requests, and its cap."""

    def count_request(self, *, reused: bool, may_refuse: bool) -> None:
        """Raises CapReached in place of counting one that may not be sent."""

    def spend(self, cost: float) -> None: ...


class Cassette:
    """With `stored`, a baseline's trial is being played again. With `keeps`, this trial may become one."""

    def __init__(self, counter: Counter, stored: Sequence[Answer] = (), *, keeps: bool = False) -> None:
        self.counter, self._stored, self._keeps = counter, unpacked(stored), keeps
        self._lock = threading.Lock()
        self.rewind()

    def rewind(self) -> None:
        self._unused = list(self._stored)
        self._answers: list[Answer] = []
        # Something was asked whose answer cannot be stored.
        self.is_spoiled = False
        self.difference: str | None = None
        # The difference came before any stored answer, so it owes nothing to how the stored trial went.
        self.differs_from_start = False
        self.cap: CapReached | None = None

    @property
    def answers(self) -> list[Answer]:
        return packed(self._answers) if self._keeps and not self.is_spoiled else []

    @property
    def is_replaying(self) -> bool:
        return bool(self._stored) and not self.difference

    def finish(self) -> None:
        if self._unused and not self.difference:
            self.difference = f"A request that the baseline has, to {self._unused[0].url}, was not made."

    def recall(self, role: str, exchange: "Exchange") -> Answer | None:
        """Raises CapReached where the request may not be sent either."""
        with self._lock:
            found = self._match(role, exchange) if self.is_replaying else None
            try:
                # The judge's request finishes a trial that is paid for.
                self.counter.count_request(reused=found is not None, may_refuse=role != "judge")
            except CapReached as cap:
                self.cap = cap
                raise
            if found:
                self._answers.append(found)
            return found

    def _match(self, role: str, exchange: "Exchange") -> Answer | None:
        key = _key(role, exchange)
        for index, answer in enumerate(self._unused):
            if answer.key == key:
                return self._unused.pop(index)
        from ci_eval.reuse.differences import describe

        self.differs_from_start = role == "target" and len(self._unused) == len(self._stored)
        self.difference = describe([answer for answer in self._unused if answer.role == role], _answer(role, exchange))
        return None

    def keep(self, role: str, exchange: "Exchange") -> None:
        """An error is never stored, nor is a secret. The request that follows an outage stands for it."""
        if self._keeps and exchange.is_whole and not _holds_secret(exchange):
            answer = replace(_answer(role, exchange), media_type=exchange.media_type, body=exchange.text or "")
            answer.seconds = round(exchange.seconds, 3)
            with self._lock:
                self._answers.append(answer)
        elif self._keeps and not exchange.outage:
            self.is_spoiled = True


class Tap:
    """A tape, as one turn of one role uses it. With no tape, it lets everything through."""

    def __init__(
        self, cassette: Cassette | None = None, role: str = "", price: Callable[[Usage], float] | None = None
    ) -> None:
        self._tape, self._role, self._price = cassette, role, price
        # The model's time for the answers that were reused.
        self.reused_seconds = 0.0
        # The price of the answers that the cap has already counted, or that were free.
        self._settled = 0.0
        self._sent = self._reused = 0

    def left_to_pay(self, cost: float | None) -> float | None:
        """Of what the turn is said to have cost."""
        if self._reused and not self._sent:
            return 0.0
        return cost and max(cost - self._settled, 0.0)

    def recall(self, exchange: "Exchange") -> bool:
        """Whether the exchange now holds a stored answer. Raises CapReached."""
        if not self._tape or exchange.is_harmless:
            return False
        if not (stored := self._tape.recall(self._role, exchange)):
            return False
        exchange.status, exchange.answer_headers, exchange.ended = 200, {"content-type": stored.media_type}, True
        exchange.received = bytearray(stored.body.encode())
        self.reused_seconds += stored.seconds
        self._reused += 1
        self._settle(exchange)
        return True

    def finish(self, exchange: "Exchange") -> None:
        if not self._tape or exchange.is_harmless:
            return
        self._tape.keep(self._role, exchange)
        self._sent += 1
        self._tape.counter.spend(self._settle(exchange))

    def _settle(self, exchange: "Exchange") -> float:
        cost = self._price(exchange.answer.usage) if self._price and exchange.answer and exchange.answer.usage else 0.0
        self._settled += cost
        return cost


def _holds_secret(exchange: "Exchange") -> bool:
    """In a stream, a secret is whole only once its pieces are joined."""
    events = exchange.answer.events if exchange.answer else []
    texts = [jsontext.as_text(event.arguments) if isinstance(event, ToolCall) else event.text for event in events]
    return any(mask(text) != text for text in [exchange.text or "", *texts])


def _answer(role: str, exchange: "Exchange") -> Answer:
    return Answer(_key(role, exchange), shown_url(exchange.url), exchange.request_text, role=role)


def _key(role: str, exchange: "Exchange") -> str:
    """Of the whole request, less what only proves who is asking. A wrong match would be a false pass."""
    path, _, query = exchange.url.partition("?")
    options = [option for option in query.split("&") if not _is_credential(option.partition("=")[0])]
    headers = sorted(
        (name.lower(), value)
        for name, value in exchange.headers.items()
        if not re.fullmatch(_NO_INFLUENCE, name.lower()) and not _is_credential(name)
    )
    return blake2b(
        repr([role, exchange.method, path, options, headers]).encode() + exchange.body, digest_size=16
    ).hexdigest()


def _is_credential(name: str) -> bool:
    """By its last word, since x-portkey-config picks the model. So does a gateway's virtual key."""
    return bool(re.search(_CREDENTIAL, name.lower())) and not re.search("virtual|max|cache", name.lower())
