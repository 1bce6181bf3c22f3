"""How long a trial's stored answers would have taken. Requests that are made at once take as long as the slowest."""

import threading
import time
from collections.abc import Callable

from ci_eval.model.answers import Answer

_LONGEST_HOLD_SECONDS = 0.5


class Timeline:
    """Its caller holds the lock of `changed`."""

    def __init__(self, changed: threading.Condition) -> None:
        self._changed, self._began = changed, time.monotonic()
        # When the last answer that was given would have ended, and the last that was asked for.
        self._given = self._asked = 0.0

    def now(self) -> float:
        return round(time.monotonic() - self._began + self._given, 3)

    def wait(self, answer: Answer, unused: Callable[[], list[Answer]]) -> float:
        """Gives the seconds that it adds to the trial.

        That they overlapped on the baseline is no proof that they still do. So an answer is held for a moment, until
        the requests that overlapped it have come too.
        """
        started, end = time.monotonic(), self._given + answer.seconds
        added, self._asked = max(end - self._asked, 0), max(end, self._asked)
        self._changed.notify_all()
        self._changed.wait_for(
            lambda: not any(_overlap(answer, other) for other in unused()), min(answer.seconds, _LONGEST_HOLD_SECONDS)
        )
        self._given = max(self._given, end)
        return max(added - (time.monotonic() - started), 0)


def _overlap(first: Answer, second: Answer) -> bool:
    # By more than rounding could explain.
    return min(first.start + first.seconds, second.start + second.seconds) - max(first.start, second.start) > 0.01
