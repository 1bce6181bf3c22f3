"""The stored answers that a trial has yet to use, and those that it will leave."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ci_eval.evidence.exchange import is_lookup
from ci_eval.model.answers import Answer, packed, unpacked
from ci_eval.reuse import differences, responses, values
from ci_eval.reuse.matching import Pairs
from ci_eval.reuse.overlap import Timeline
from ci_eval.reuse.requests import Request, finder_for
from ci_eval.reuse.rewriting import rewritten
from ci_eval.reuse.rules import MatchRules
from ci_eval.reuse.values import Span

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange

_ERROR = "A response of the provider was an error, or was not whole."
_SECRET = "A response of the provider held a secret."
_UNKNOWN_VALUE = "A stored answer repeats a secret or a folder that this run does not have."
_AWAITED = "The agent waits for an answer that it gave up on when the trial was stored."
_HANG_UP_SECONDS = 3


class TrialAnswers:
    """Its caller holds the lock of `changed`."""

    def __init__(
        self,
        stored: Sequence[Answer],
        keeps: bool,
        rules: MatchRules,
        fresh: Collection[str],
        changed: threading.Condition,
    ) -> None:
        self._stored, self._keeps, self._rules = stored, keeps, rules
        self._changed = changed
        self.unused, self.pairs = unpacked(stored), Pairs(fresh)
        self._finder, self._timeline = finder_for(rules), Timeline(changed)
        self.difference: str | None = None
        # A lookup that is new does not end the replay, so it has a difference of its own.
        self.last_difference = ""
        self.unstored: str | None = None
        self._under_way: dict[Exchange, Answer] = {}
        self._answers: list[Answer] = []
        self._has_new = False
        self._own_names: set[str] = set()
        # The digests of the ids that the agent sent, and of those that the provider said first.
        self._agents_ids: set[str] = set()
        self._providers_ids: set[str] = set()

    def begin(self, session_id: str, folder: str | None) -> None:
        self._finder = finder_for(self._rules, session_id, folder)

    @property
    def is_replaying(self) -> bool:
        return bool(self._stored) and not self.difference

    def find(self, role: str, exchange: "Exchange", has_hung_up: Callable[[], bool]) -> Answer | None:
        if not (self._keeps or self.is_replaying):
            return None
        asked = Request(role, exchange, self._finder, self._rules.variables)
        self._own_names |= asked.own_names
        if self._keeps:
            self._under_way[exchange] = self._unanswered(asked)
        found = self._match(asked, exchange) if self.is_replaying else None
        if not found:
            return None
        if found.is_abandoned:
            return self._abandoned_again(found, exchange, has_hung_up)
        # The trial may yet differ, and must then be stored with its own values throughout.
        exchange.take_stored(found)
        self._store(exchange)
        return replace(found, seconds=self._timeline.wait(found, lambda: self.unused if self.is_replaying else []))

    def _abandoned_again(self, found: Answer, exchange: "Exchange", has_hung_up: Callable[[], bool]) -> Answer | None:
        """The agent gets no answer, as before. Its own hanging up is the proof that it still needs none."""
        self._changed.notify_all()
        deadline = time.monotonic() + _HANG_UP_SECONDS
        while not has_hung_up():
            if time.monotonic() > deadline:
                self.last_difference = _AWAITED
                self.difference = self.difference or _AWAITED
            if self.difference:
                return None
            self._changed.wait(0.01)
        exchange.is_abandoned = exchange.is_reused = True
        if found.body:
            # Its tokens count.
            exchange.take_stored(replace(found, seconds=0))
            self._store(exchange)
        return found

    def _match(self, asked: Request, exchange: "Exchange") -> Answer | None:
        twins = [
            answer for answer in self.unused if answer.key == (asked.key if answer.is_current else asked.earlier_key)
        ]
        found = next((answer for answer in twins if not self.pairs.misfit(answer, asked)), None)
        difference = differences.of_timeout(found, asked) if found else self._describe(twins, asked)
        if found and not difference:
            self.pairs.add(found, asked)
            try:
                given = responses.to_give(found, exchange.url, asked.finder, self.pairs.replacements)
                self.unused.remove(found)
                return given
            except LookupError:
                difference = _UNKNOWN_VALUE
        self.last_difference = difference or ""
        # What a lookup changes will show in a later request.
        self.difference = None if is_lookup(exchange.method, exchange.path) else difference
        return None

    def _describe(self, twins: list[Answer], asked: Request) -> str:
        if twins and (misfit := self.pairs.misfit(twins[0], asked)):
            return differences.of_value(twins[0], asked.unanswered, *misfit)
        return differences.describe([answer for answer in self.unused if answer.role == asked.role], asked.unanswered)

    def _unanswered(self, asked: Request) -> Answer:
        # That the model chose another id in each trial does not make it fresh.
        found = [value._replace(place="") if value.text in self._providers_ids else value for value in asked.values]
        self._agents_ids |= {value.text for value in found if value.place}
        return replace(asked.unanswered, values=values.written(found), start=self._timeline.now())

    def add(self, exchange: "Exchange") -> None:
        """One that was sent. An error is never stored, nor is a secret."""
        self._has_new = True
        # The request that follows an outage stands for it.
        if exchange.outage or exchange not in self._under_way:
            self._under_way.pop(exchange, None)
        elif exchange.is_storable:
            self._store(exchange)
        elif not is_lookup(exchange.method, exchange.path) and not exchange.is_abandoned:
            self.unstored = _ERROR

    def _store(self, exchange: "Exchange") -> None:
        if not (asked := self._under_way.pop(exchange, None)):
            return
        if answer := responses.to_store(asked, exchange, self._finder, self._own_names):
            self._answers.append(replace(answer, is_abandoned=exchange.is_abandoned))
            rewritten("" if answer.is_base64 else answer.body, self._note_ids)
        else:
            self.unstored = _SECRET

    def _note_ids(self, text: str) -> list[tuple[Span, str]]:
        spans = self._finder.spans(text)
        self._providers_ids |= {values.digest(text[span.start : span.end]) for span in spans} - self._agents_ids
        return []

    def forget(self, role: str) -> None:
        self._answers = [answer for answer in self._answers if answer.role != role]

    def left_over(self) -> str | None:
        """An agent may look something up only once in its process."""
        due = (answer for answer in self.unused if not answer.is_abandoned)
        left = next((answer for answer in due if not is_lookup(answer.method, answer.url)), None)
        return f"A request that the baseline has, to {left.url}, was not made." if left else None

    def to_store(self) -> list[Answer]:
        if not self._keeps or self.unstored:
            return []
        is_unchanged = self.is_replaying and not self._has_new and not self.left_over()
        is_unchanged &= all(answer.is_current for answer in self._stored)
        return list(self._stored) if is_unchanged else packed(self._with_abandoned())

    def _with_abandoned(self) -> list[Answer]:
        """If the agent asked the same again, that request stands for the one that it gave up on."""
        taken = {answer.key for answer in self._answers if not answer.is_abandoned}
        unanswered = [
            replace(asked, is_abandoned=True, seconds=round(max(self._timeline.now() - asked.start, 0), 3))
            for exchange, asked in self._under_way.items()
            if exchange.is_abandoned
        ]
        answers = [*self._answers, *unanswered] if taken else []
        return [answer for answer in answers if not (answer.is_abandoned and answer.key in taken)]
