"""`--max-calls` and `--max-cost`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ci_eval.errors import CapReached
from ci_eval.reuse.meter import Meter


class Budget(Meter):
    """What the agent, the judge and the simulator have used between them."""

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None) -> None:
        self._max_calls, self._max_cost = max_calls, max_cost
        self._lock = threading.Condition()
        self._calls, self._cost = 0, 0.0
        # The calls that the trials under way may come to.
        self._held = 0
        self._unpriced: str | None = None
        # Requests to models that we can see: those that were sent, and those that the baseline answered.
        self.sent = self.reused = 0

    @contextmanager
    def admitted(self, least: int = 0, most: int = 0) -> Iterator[None]:
        """Around a trial that makes so many calls. Near the cap it waits for the others, so that few are cut short."""
        with self._lock:
            self._lock.wait_for(lambda: not self._held or self._has_room(self._held + most))
            self.require_known_cost()
            self._require_room(least)
            self._require_money()
            self._held += most
        try:
            yield
        finally:
            with self._lock:
                self._held -= most
                self._lock.notify_all()

    def _has_room(self, calls: int) -> bool:
        return self._max_calls is None or self._calls + calls <= self._max_calls

    def _require_room(self, calls: int) -> None:
        if not self._has_room(calls):
            advice = "" if self._calls else f" A trial needs at least {calls} calls."
            raise CapReached(f"The run stopped at the cap of --max-calls {self._max_calls:,}.{advice}")

    def _require_money(self) -> None:
        if self._max_cost is not None and self._cost >= self._max_cost:
            raise CapReached(
                f"The run stopped at the cap of --max-cost {self._max_cost:g}, having spent at least {self._cost:g}."
            )

    def count_request(self, *, reused: bool, may_refuse: bool) -> None:
        with self._lock:
            if may_refuse and not reused:
                self._require_money()
            self.sent += not reused
            self.reused += reused

    def spend(self, cost: float) -> None:
        with self._lock:
            self._cost = round(self._cost + cost, 12)

    def count_call(self) -> None:
        with self._lock:
            self._require_room(1)
            self._calls += 1

    def note_unknown_cost(self, who: str) -> None:
        self._unpriced = self._unpriced or who

    def require_known_cost(self) -> None:
        if self._unpriced and self._max_cost is not None:
            raise CapReached(
                f"The run stopped: --max-cost is set, and the cost of a call to the {self._unpriced} is not known. "
                'It must return "cost", or report its tokens and have a `price`.'
            )
