"""Giving a turn's leftover work time to finish."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ci_eval.worker.clock import Clock
from ci_eval.worker.leftovers import LEFTOVER_SECONDS, activity, loops

if TYPE_CHECKING:
    from ci_eval.worker.attribution import Turn
    from ci_eval.worker.leftovers.processes import Processes

_PAUSE_SECONDS = 0.001
_LEFT = (
    f"The agent left {{}} running for more than {LEFTOVER_SECONDS} s after its answer, so later calls were not seen. "
    "Wait for it before answering or, if it never ends, start it at import or in a `factory`."
)
_HANDED = (
    f"The agent handed work to {{}}, which had not done it {LEFTOVER_SECONDS} s after the answer, so later calls were "
    "not seen. Wait for that work before answering."
)


class Leftovers:
    def __init__(self, turn: Turn, processes: Processes | None) -> None:
        self.turn, self.processes = turn, processes
        self.alive: list[Any] = []
        self.noted = 0

    def exist(self) -> bool:
        self._update()
        has_callbacks = any(getattr(loop, "_ready", None) for loop in loops.stopped())
        return bool(self.alive or self.turn.older or has_callbacks or (self.processes and self.processes.working()))

    def wait(self) -> str | None:
        """Gives the reason for a gap, if work is still going when the time is up."""
        deadline, was_calm = Clock.now() + LEFTOVER_SECONDS, False
        while True:
            # Calm counts only twice in a row, since one piece of work may wake another between two looks.
            loops.pause(_PAUSE_SECONDS if was_calm else 0)
            unfinished = self._unfinished()
            if unfinished is None and was_calm:
                return None
            if unfinished and Clock.now() > deadline:
                return unfinished
            was_calm = unfinished is None
            if unfinished:
                loops.pause(5 * _PAUSE_SECONDS)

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
        busy = [work for work in self.alive if activity.is_at_work(work)]
        busy += [work for work, waiter in self.turn.older.items() if waiter.has_work()]
        if busy:
            return (_LEFT if busy[0] in self.alive else _HANDED).format(activity.name(busy[0]))
        process = self.processes.working() if self.processes else None
        return process and _LEFT.format(process)
