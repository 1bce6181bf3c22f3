"""One trial's requests to models: answered from the baseline while they match, and kept for the next."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ci_eval.errors import NO_KEY, NoKey
from ci_eval.formats.usage import Charge
from ci_eval.model.answers import Answer
from ci_eval.reuse.meter import Meter
from ci_eval.reuse.rules import MatchRules
from ci_eval.text import attachments, credentials

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange
    from ci_eval.reuse.lookups import Lookups
    from ci_eval.reuse.trial_answers import TrialAnswers

# By role.
Prices = Mapping[str, Callable[[Charge], float | None]]


class Playback(NamedTuple):
    """What came of a trial's requests."""

    # With no difference and nothing sent, these are the stored ones to the byte.
    answers: list[Answer]
    # Why the stored answers did not serve to the end.
    difference: str | None = None
    replaced_now: bool = False
    # After a stored answer, the provider refused a request. It may have forgotten an id that the answer gave.
    was_refused: bool = False
    reused: int = 0
    # The roles that had a request sent.
    sent: frozenset[str] = frozenset()
    # Why it keeps no answers.
    unstored: str | None = None


class Watcher(Protocol):
    def begin(self, session_id: str, folder: str | None) -> None: ...

    def see(self, exchange: "Exchange", *, is_stored: bool) -> None:
        """For each of the agent's requests to its model. One that is about to be sent may be rewritten."""


class Cassette:
    """With `stored`, a baseline's trial is being played again. With `keeps`, this trial may become one."""

    def __init__(
        self,
        meter: Meter,
        prices: Prices,
        stored: Sequence[Answer] = (),
        *,
        keeps: bool = False,
        rules: MatchRules | None = None,
        fresh: Collection[str] = (),
        watcher: Watcher | None = None,
        lookups: "Lookups | None" = None,
    ) -> None:
        self._meter, self._prices, self._watcher, self._lookups = meter, prices, watcher, lookups
        self._changed = threading.Condition()
        self._answers: TrialAnswers | None = None
        if stored or keeps:
            from ci_eval.reuse import trial_answers

            self._answers = trial_answers.TrialAnswers(stored, keeps, rules or MatchRules(), fresh, self._changed)
        self._reused, self._was_refused = 0, False
        self._sent: set[str] = set()
        self._is_outside = True

    def begin(self, session_id: str, folder: str | None) -> None:
        """These are new in each trial, and the same as far as matching goes."""
        self._is_outside = False
        if self._answers:
            self._answers.begin(session_id, folder)
        if self._watcher:
            self._watcher.begin(session_id, folder)

    def only_counting(self) -> "Cassette":
        """For requests that are no part of this trial."""
        return Cassette(self._meter, self._prices, lookups=self._lookups)

    @property
    def is_replaying(self) -> bool:
        return bool(self._answers and self._answers.is_replaying)

    @property
    def unused(self) -> tuple[str, ...]:
        """The keys of the stored answers that may yet be given."""
        return tuple(answer.key for answer in self._answers.unused) if self._answers and self.is_replaying else ()

    def recall(self, role: str, exchange: "Exchange", has_hung_up: Callable[[], bool] = lambda: False) -> Answer | None:
        """With no answer, the request is to be sent. Raises CapReached if it may not be."""
        credentials.remember_in(attachments.shortened(exchange.request_text))
        with self._changed:
            answers = None if exchange.is_aside else self._answers
            found = answers.find(role, exchange, has_hung_up) if answers else None
            found = found or (self._lookups.find(exchange) if self._lookups else None)
            if not found and any(NO_KEY in text for text in (exchange.url, *exchange.headers.values())):
                raise NoKey(answers.last_difference if answers else "")
            if not exchange.is_aside:
                # The judge's request finishes a trial that is paid for.
                self._meter.count_request(reused=bool(found), may_refuse=role != "judge" and not exchange.is_free)
                self._reused += bool(found)
                self._sent |= set() if found else {role}
        if self._watcher and role == "target" and exchange.generates:
            self._watcher.see(exchange, is_stored=bool(found))
        return found

    def keep(self, role: str, exchange: "Exchange") -> None:
        """For a request that was sent."""
        if role in self._prices and exchange.charge:
            self._meter.spend(self._prices[role](exchange.charge) or 0.0)
        if self._answers and not exchange.is_aside:
            with self._changed:
                self._was_refused |= bool(self._reused) and exchange.status // 100 == 4 and not exchange.outage
                self._answers.add(exchange)
        elif self._lookups and self._is_outside:
            self._lookups.add(exchange)

    def forget(self, role: str) -> None:
        """Its answers so far must not be stored."""
        if self._answers:
            with self._changed:
                self._answers.forget(role)

    def playback(self) -> Playback:
        """After the trial."""
        with self._changed:
            counts = Playback([], was_refused=self._was_refused, reused=self._reused, sent=frozenset(self._sent))
            if not (answers := self._answers):
                return counts
            return counts._replace(
                answers=answers.to_store(),
                difference=answers.difference or answers.left_over(),
                replaced_now=answers.pairs.replaced_now,
                unstored=answers.unstored,
            )
