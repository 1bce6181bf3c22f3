"""Running trials on threads, no more of them than the work calls for."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from operator import itemgetter

from ci_eval.errors import CapReached
from ci_eval.model.results import Trial
from ci_eval.run.tally import Tally
from ci_eval.verdicts.regression import Wanted

_TICK = 0.01
# Trials that a thread finishes in a tick.
_QUICK = 8

Job = tuple[Tally, int]


class Scheduler:
    def __init__(
        self,
        concurrency: int,
        play: Callable[[Tally, int], Trial],
        on_tick: Callable[[int], None],
    ) -> None:
        """`on_tick` is given the number of trials that are waiting or running."""
        self._concurrency, self._play, self._on_tick = concurrency, play, on_tick
        self._lock = threading.Lock()
        self._jobs: deque[Job] = deque()
        # Each case's trials under way, by number. They join its tally together, in order.
        self._waves: dict[Tally, dict[int, Trial | None]] = {}
        self.finished = self._unfinished = self._threads = 0
        self._pace = 0.0
        self._width = 1
        self._stopped = False
        self._error: BaseException | None = None

    def run(self, tallies: Sequence[Tally], wanted: Wanted) -> None:
        with self._lock:
            self._wanted, self._idle = wanted, threading.Event()
            for tally in tallies:
                self._ask(tally)
            # Each case's first trial before any second one, so that one bad case does not look like a dead target.
            self._jobs = deque(sorted(self._jobs, key=itemgetter(1)))
        try:
            while self._unfinished and not self._error:
                self._add_threads()
                self._wait_and_widen()
                self._on_tick(self._unfinished)
            while isinstance(self._error, CapReached) and self._threads:
                time.sleep(_TICK)
            if self._error:
                raise self._error
        except BaseException:
            self._stop()
            raise

    def _wait_and_widen(self) -> None:
        """More threads and workers help only while trials are slow and we are idle. Otherwise they just cost."""
        cpu, wall, finished = time.process_time(), time.monotonic(), self.finished
        ticks = 1 if self._width < self._concurrency else 10
        self._idle.wait(ticks * _TICK)
        is_idle = time.process_time() - cpu < 0.6 * (time.monotonic() - wall)
        # It fades, so that one hiccup of the machine does not look like a slow agent.
        self._pace = max(self.finished - finished, self._pace / 2)
        if self._jobs and is_idle and self._pace < _QUICK * self._width:
            self._width = min(self._width * 5, self._concurrency)
        elif not is_idle and self._pace >= _QUICK * ticks:
            self._width = max(self._width // 2, 1)

    def _ask(self, tally: Tally) -> None:
        if (wanted := self._wanted(tally)) > 0 and not self._error:
            wave = self._waves[tally] = {}
            for number in range(len(tally.trials), len(tally.trials) + wanted):
                wave[number] = None
                self._jobs.append((tally, number))
            self._unfinished += wanted

    def _add_threads(self) -> None:
        with self._lock:
            for _ in range(min(self._width - self._threads, len(self._jobs))):
                self._threads += 1
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        try:
            while job := self._take():
                self._finish(job, self._play(*job))
        except BaseException as error:
            with self._lock:
                self._error = self._error or error
                self._threads -= 1
            self._idle.set()

    def _take(self) -> Job | None:
        """With none, the thread ends."""
        with self._lock:
            if self._jobs and not self._stopped and not self._error and self._threads <= self._width:
                return self._jobs.popleft()
            self._threads -= 1
            if not self._unfinished:
                self._idle.set()
            return None

    def _finish(self, job: Job, trial: Trial) -> None:
        with self._lock:
            if self._stopped:
                return
            tally, number = job
            wave = self._waves[tally]
            wave[number] = trial
            if all(wave.values()):
                tally.trials += filter(None, self._waves.pop(tally).values())
                self._ask(tally)
            self.finished += 1
            self._unfinished -= 1

    def _stop(self) -> None:
        """Keep what has finished, and nothing that ending the workers cuts short."""
        with self._lock:
            self._stopped = True
            for tally, wave in self._waves.items():
                tally.trials += filter(None, wave.values())
