"""Giving a turn's leftover work time to finish."""

from __future__ import annotations

import sys
import time
from _thread import get_ident
from typing import TYPE_CHECKING, Any

from ci_eval.worker.clock import Clock
from ci_eval.worker.leftovers import activity, tracking

if TYPE_CHECKING:
    from ci_eval.worker.attribution import Turn
    from ci_eval.worker.leftovers.processes import Processes

_PAUSE_SECONDS = 0.001


class Leftovers:
    def __init__(self, turn: Turn, processes: Processes | None) -> None:
        self.turn, self.processes = turn, processes
        self.alive: list[Any] = []
        self.noted = 0

    def exist(self) -> bool:
        self._update()
        has_callbacks = any(getattr(loop, "_ready", None) for loop in _stopped_loops())
        return bool(self.alive or self.turn.resting or has_callbacks or (self.processes and self.processes.working()))

    def wait(self, seconds: float) -> str | None:
        """Gives the work that is still going when the time is up, if there is any."""
        deadline, was_calm = Clock.now() + seconds, False
        while True:
            # Calm counts only twice in a row, since one piece of work may wake another between two looks.
            _pause(_PAUSE_SECONDS if was_calm else 0)
            unfinished = self._unfinished()
            if unfinished is None and was_calm:
                return None
            if unfinished and Clock.now() > deadline:
                return unfinished
            was_calm = unfinished is None
            if unfinished:
                _pause(5 * _PAUSE_SECONDS)

    def _update(self) -> None:
        """Work that ends may have started more just before."""
        while True:
            added = self.turn.work[self.noted :]
            self.noted += len(added)
            self.alive = [work for work in self.alive + added if not activity.is_over(work)]
            if self.noted == len(self.turn.work):
                return

    def _unfinished(self) -> str | None:
        self._update()
        older = [work for work in self.turn.resting if not activity.is_over(work)]
        found = next(filter(None, map(activity.doing, self.alive + older)), None)
        return found or (self.processes.working() if self.processes else None)


def _stopped_loops() -> list[Any]:
    """This thread's event loops, whose tasks would otherwise sleep until the next trial."""
    if "asyncio" not in sys.modules or sys.modules["asyncio"]._get_running_loop():
        return []
    return [loop for loop, thread in tracking.loops() if thread == get_ident() and not loop.is_running()]


def _pause(seconds: float) -> None:
    time.sleep(seconds)
    for loop in _stopped_loops():
        # Until nothing is ready, so that a chain of quick steps does not wait between them.
        for _ in range(100):
            loop.stop()
            loop.run_forever()
            if not getattr(loop, "_ready", None):
                break
