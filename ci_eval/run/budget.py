"""`--max-calls` and `--max-cost`."""

import threading

from ci_eval.errors import CapReached
from ci_eval.reuse.meter import Meter


class Budget(Meter):
    """What the agent, the judge and the simulator have used between them."""

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None) -> None:
        self._max_calls, self._max_cost = max_calls, max_cost
        self._lock = threading.Lock()
        self._calls, self._cost = 0, 0.0
        self._unpriced: str | None = None
        # Requests to models that we can see: those that were sent, and those that the baseline answered.
        self.sent = self.reused = 0

    def admit(self, calls: int) -> None:
        """Let a trial start. Its calls count from now, so that those in flight cannot pass the cap together."""
        with self._lock:
            self.require_known_cost()
            if self._max_calls is not None and self._calls >= self._max_calls:
                raise CapReached(f"The run stopped at the cap of --max-calls {self._max_calls:,}.")
            self._require_money()
            self._calls += calls

    def _require_money(self) -> None:
        if self._max_cost is not None and self._cost >= self._max_cost:
            raise CapReached(
                f"The run stopped at the cap of --max-cost {self._max_cost:g}, having spent {self._cost:g}."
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
        """One that `admit` has not counted."""
        with self._lock:
            self._calls += 1

    def note_unknown_cost(self, who: str) -> None:
        self._unpriced = self._unpriced or who

    def require_known_cost(self) -> None:
        if self._unpriced and self._max_cost is not None:
            raise CapReached(
                f"The run stopped: --max-cost is set, and the cost of a call to the {self._unpriced} is not known. "
                'It must return "cost", or report its tokens and have a `price`.'
            )
