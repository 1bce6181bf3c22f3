"""Running jobs on threads, no more of them than the work calls for."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from ci_eval.errors import CapReached

J = TypeVar("J")
R = TypeVar("R")

_TICK = 0.01
# Jobs that a thread finishes in a tick.
_QUICK = 8


class Scheduler(Generic[J, R]):
    def __init__(
        self,
        concurrency: int,
        work: Callable[[J], R],
        on_finish: Callable[[J, R], Iterable[J]],
        on_tick: Callable[[int], None],
    ) -> None:
        """`on_finish` gives the jobs that follow, and is never called twice at once, or after `run` has ended.

        `on_tick` is given the number of jobs that are waiting or running.
        """
        self._concurrency, self._work, self._on_finish, self._on_tick = concurrency, work, on_finish, on_tick
        self._lock, self._idle = threading.Lock(), threading.Event()
        self._jobs: deque[J] = deque()
        self._finished = self._unfinished = self._threads = 0
        self._pace, self._width = 0.0, 1
        self._is_over = False
        self._error: BaseException | None = None

    def run(self, jobs: Iterable[J]) -> None:
        self._jobs += jobs
        self._unfinished = len(self._jobs)
        try:
            while self._unfinished and not self._error:
                self._add_threads()
                self._wait_and_widen()
                self._on_tick(self._unfinished)
            # Those under way are paid for.
            while isinstance(self._error, CapReached) and self._threads:
                time.sleep(_TICK)
        finally:
            # Nothing counts that ending the workers cuts short.
            with self._lock:
                self._is_over = True
        if self._error:
            raise self._error

    def _wait_and_widen(self) -> None:
        """More threads and workers help only while jobs are slow and we are idle. Otherwise they just cost."""
        cpu, wall, finished = time.process_time(), time.monotonic(), self._finished
        ticks = 1 if self._width < self._concurrency else 10
        self._idle.wait(ticks * _TICK)
        is_idle = time.process_time() - cpu < 0.6 * (time.monotonic() - wall)
        # It fades, so that one hiccup of the machine does not look like a slow agent.
        self._pace = max(self._finished - finished, self._pace / 2)
        if self._jobs and is_idle and self._pace < _QUICK * self._width:
            self._width = min(self._width * 5, self._concurrency)
        elif not is_idle and self._pace >= _QUICK * ticks:
            self._width = max(self._width // 2, 1)

    def _add_threads(self) -> None:
        with self._lock:
            for _ in range(min(self._width - self._threads, len(self._jobs))):
                self._threads += 1
                threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        try:
            while taken := self._take():
                self._finish(taken[0], self._work(taken[0]))
        except BaseException as error:
            with self._lock:
                self._error = self._error or error
                self._threads -= 1
            self._idle.set()

    def _take(self) -> list[J]:
        """One job. With none, the thread ends."""
        with self._lock:
            if self._jobs and not self._is_over and not self._error and self._threads <= self._width:
                return [self._jobs.popleft()]
            self._threads -= 1
            if not self._unfinished:
                self._idle.set()
            return []

    def _finish(self, job: J, result: R) -> None:
        with self._lock:
            if not self._is_over:
                following = list(self._on_finish(job, result))
                self._jobs += following
                self._finished += 1
                self._unfinished += len(following) - 1
