"""`--max-calls` and `--max-cost`."""

import threading

from ci_eval.errors import CapReached
from ci_eval.model.run import Run


class Budget:
    """What the agent, the judge and the simulator have used between them."""

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None) -> None:
        self._max_calls, self._max_cost = max_calls, max_cost
        self.is_capped = max_calls is not None or max_cost is not None
        self._lock = threading.Lock()
        self._calls, self._cost = 0, 0.0
        self._unpriced: str | None = None

    def admit(self, calls: int) -> None:
        """Let a trial start. Its calls count from now, so that those in flight cannot pass the cap together."""
        with self._lock:
            self.require_known_cost()
            if self._max_calls is not None and self._calls >= self._max_calls:
                raise CapReached(f"The run stopped at the cap of --max-calls {self._max_calls:,}.")
            if self._max_cost is not None and self._cost >= self._max_cost:
                raise CapReached(
                    f"The run stopped at the cap of --max-cost {self._max_cost:g}, having spent {self._cost:g}."
                )
            self._calls += calls

    def charge(self, who: str, run: Run, *, calls: int = 0, is_outage: bool = False) -> None:
        """`calls` are those that `admit` has not counted. A provider bills nothing for an outage."""
        costs = [turn.cost for turn in run.each_turn]
        with self._lock:
            self._calls += calls
            self._cost = round(self._cost + sum(filter(None, costs)), 12)
            if None in (costs[:-1] if is_outage else costs):
                self._unpriced = self._unpriced or who

    def require_known_cost(self) -> None:
        if self._unpriced and self._max_cost is not None:
            raise CapReached(
                f"The run stopped: --max-cost is set, and the cost of a call to the {self._unpriced} is not known. "
                'It must return "cost", or report its tokens and have a `price`.'
            )
