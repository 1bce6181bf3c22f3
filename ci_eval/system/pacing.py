"""The one retry loop. All who share a server back off together, and speed up again together."""

import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import TypeVar

from ci_eval import limits
from ci_eval.errors import Outage, ProviderDown

T = TypeVar("T")
# It gives its result, and the outage that spoiled it, if one did.
Attempt = Callable[[], tuple[T, Outage | None]]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30
# A server that asks for a shorter wait is believed this many times in a row.
_TRUSTED_HINTS = 3
# Each success allows this much more to be in flight.
_GROWTH = 0.25


class Pacer:
    def __init__(self, subject: str, retries: int, longest_wait: float = limits.OUTAGE_WAIT_SECONDS) -> None:
        self._subject, self._retries, self._longest_wait = subject, retries, longest_wait
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._queue: deque[object] = deque()
        self._in_flight, self._window, self._resume_at = 0, float("inf"), 0.0
        self._stopped: ProviderDown | None = None
        # Pauses in all, and since the last success.
        self._pauses = self._streak = 0
        self._successes = 0
        self._own_successes: dict[str, int] = {}
        self._unreached_since: float | None = None
        self._was_reached = False
        # Who has met an outage since the last success.
        self._failing: set[str] = set()
        # For each who has met one: others' successes when it last did, and how often they got through between.
        self._last_failed: dict[str, int] = {}
        self._overtaken: Counter[str] = Counter()
        # The outage on which someone gave up, until a success shows that the server is not simply down.
        self._unexplained: Outage | None = None
        self._refusals: list[Outage] = []
        self.repeated = 0

    def run(self, who: str, attempt: Attempt[T]) -> T:
        """The first result that no outage spoiled or, once the retries are used up, the last. Raises ProviderDown."""
        for retried in range(self._retries + 1):
            # Going first helps past a rate limit. Going last shows whether others get through.
            pauses, successes = self._enter(who, goes_first=retried % 2 == 1)
            try:
                result, outage = attempt()
            except BaseException:
                with self._lock:
                    self._leave()
                raise
            with self._lock:
                self._leave()
                if outage is None:
                    self._succeed(who)
                    break
                if outage.is_refusal:
                    self._refusals.append(outage)
                    self._require_a_key(limits.FIRST_TRIALS)
                    break
                self._back_off(who, outage, is_news=pauses == self._pauses, successes=successes)
                if retried == self._retries:
                    self._give_up(who, outage)
                else:
                    self.repeated += 1
        return result

    def require_up(self) -> None:
        """At the end. If nobody got through after someone gave up, that was no fault of theirs."""
        if self._unexplained:
            raise self._stop(self._unexplained)
        self._require_a_key(1)

    def _require_a_key(self, refusals: int) -> None:
        """A few trials may get through without asking a model."""
        if len(self._refusals) >= refusals and len(self._refusals) > self._successes:
            raise ProviderDown(
                f"{self._subject} has no key that works, or no credit, so the run stopped. {self._refusals[0]}"
            )

    def close(self) -> None:
        with self._lock:
            self._stopped = self._stopped or ProviderDown("The run has ended.")
            self._changed.notify_all()

    def _enter(self, who: str, *, goes_first: bool) -> tuple[int, int]:
        with self._lock:
            if self._pauses:
                self._wait_for_turn(goes_first)
            self._in_flight += 1
            return self._pauses, self._successes - self._own_successes.get(who, 0)

    def _wait_for_turn(self, goes_first: bool) -> None:
        ticket = object()
        (self._queue.appendleft if goes_first else self._queue.append)(ticket)
        while not self._stopped:
            pause = self._resume_at - time.monotonic()
            if pause <= 0 and self._queue[0] is ticket and self._in_flight + 1 <= self._window:
                self._queue.popleft()
                self._changed.notify_all()
                return
            self._changed.wait(pause if pause > 0 else None)
        raise self._stopped

    def _leave(self) -> None:
        self._in_flight -= 1
        if self._queue:
            self._changed.notify_all()

    def _succeed(self, who: str) -> None:
        self._successes += 1
        self._own_successes[who] = self._own_successes.get(who, 0) + 1
        self._window += _GROWTH
        self._streak, self._unexplained, self._was_reached = 0, None, True
        self._failing.clear()

    def _back_off(self, who: str, outage: Outage, *, is_news: bool, successes: int) -> None:
        """An attempt that began before the last pause is no news, so it does not lengthen the next."""
        others = self._successes - self._own_successes.get(who, 0)
        self._overtaken[who] += others > self._last_failed.get(who, successes)
        self._last_failed[who] = others
        self._failing.add(who)
        if is_news:
            self._pauses, self._streak = self._pauses + 1, self._streak + 1
            self._window = max(1.0, min(self._window, self._in_flight + 1) / 2)
        pause = self._pause(outage, is_own=self._is_own(who))
        is_down = self._streak > max(self._retries, 2) and len(self._failing) > 1 and not self._is_own(who)
        if is_down or pause > self._longest_wait or self._was_never_reached(outage):
            raise self._stop(outage)
        if is_news or outage.wait is not None:
            self._resume_at = max(self._resume_at, time.monotonic() + pause)

    def _pause(self, outage: Outage, *, is_own: bool) -> float:
        steps = self._streak - 1 - (0 if outage.wait is None else _TRUSTED_HINTS)
        longest = 1 if is_own or (outage.unreached and not self._was_reached) else _LONGEST_PAUSE
        # The jitter keeps the jobs of a matrix from returning all at once.
        backoff = min(_FIRST_PAUSE * 2.0 ** min(steps, 10), longest) * random.uniform(0.8, 1) if steps >= 0 else 0
        return max(backoff, outage.wait or 0)

    def _is_own(self, who: str) -> bool:
        """Whether the server turns away only this one."""
        return self._overtaken[who] > 1 or (self._overtaken[who] == 1 and len(self._failing) == 1)

    def _was_never_reached(self, outage: Outage) -> bool:
        self._was_reached |= not outage.unreached
        self._unreached_since = self._unreached_since or time.monotonic()
        return not self._was_reached and time.monotonic() - self._unreached_since > limits.UNREACHED_SECONDS

    def _give_up(self, who: str, outage: Outage) -> None:
        if not self._is_own(who):
            if self._unexplained and self._streak > 2:
                raise self._stop(outage)
            self._unexplained = outage

    def _stop(self, outage: Outage) -> ProviderDown:
        asked = f" It asks for a wait of {outage.wait:,.0f} s." if self._longest_wait < (outage.wait or 0) < 1e9 else ""
        self._stopped = self._stopped or ProviderDown(
            f"{self._subject} is not available, so the run stopped. {outage}{asked}"
        )
        return self._stopped
