"""The processes of one target, workers or servers: as many as trials are waiting for, and as there is room for."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from ci_eval.errors import NoResponse
from ci_eval.system import platform
from ci_eval.system.process import Child
from ci_eval.targets.observers.base import Observers

_EXITS_PER_CORE = 4


class Pooled(Child):
    """A process that serves one trial at a time."""

    observers: Observers
    is_reusable = True

    def ask_to_exit(self, *, is_idle: bool) -> None:
        """Give it a deadline, or end it."""
        self.end()

    def close(self) -> None:
        self.end()
        self.observers.close()


P = TypeVar("P", bound=Pooled)


class Pool(Generic[P]):
    def __init__(self, start: Callable[[], P], has_room: Callable[[int], bool]) -> None:
        """`start` gives a process that is ready. `has_room` is asked about any further one, given those starting."""
        self._start, self._has_room = start, has_room
        self._changed = threading.Condition()
        self._idle: list[P] = []
        self._busy: set[P] = set()
        self._starting = self._waiting = 0
        self._failure: NoResponse | None = None
        self._is_closed = False

    def take(self) -> P:
        """The first to be free, whether it is new or has just finished a trial."""
        with self._changed:
            self._waiting += 1
            try:
                while not self._has_idle():
                    self._start_more()
                    self._changed.wait()
            finally:
                self._waiting -= 1
                self._changed.notify_all()
            self._busy.add(process := self._idle.pop())
            return process

    def _has_idle(self) -> bool:
        # A thread that one trial left behind can end its process. That is no fault of the next trial.
        while self._idle and self._idle[-1].process.poll() is not None:
            self._idle.pop().close()
            self._failure = None
        return bool(self._idle)

    def _start_more(self) -> None:
        if self._is_closed:
            raise NoResponse("The run has ended.")
        # If a further one cannot start, those that run will do.
        if self._failure and not self._busy and not self._starting:
            failure, self._failure = self._failure, None
            raise failure
        while not self._failure and self._starting < self._waiting:
            if (self._busy or self._starting) and not self._has_room(self._starting):
                return
            self._starting += 1
            threading.Thread(target=self._add, daemon=True).start()

    def _add(self) -> None:
        try:
            started = self._start()
            started.observers.note_process(started.process.pid)
            result: P | NoResponse = started
        except Exception as error:
            result = NoResponse(str(error))
        with self._changed:
            self._starting -= 1
            if isinstance(result, NoResponse):
                self._failure = result
            elif self._is_closed:
                result.close()
            else:
                self._idle.append(result)
            self._changed.notify_all()

    def give_back(self, process: P) -> None:
        is_fit = process.is_reusable and not process.stopped and not self._is_closed
        if not is_fit:
            process.close()
        with self._changed:
            self._busy.discard(process)
            if is_fit:
                self._idle.append(process)
            else:
                self._failure = None
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            idle, busy = self._idle, list(self._busy)
            # Their files close once nothing refers to them, and a trial may still be reading one.
            self._is_closed, self._idle, self._busy = True, [], set()
            self._changed.notify_all()
        for process in idle + busy:
            process.ask_to_exit(is_idle=process in idle)
        # Where many share a core, each needs longer for its exit handlers and to flush its files.
        crowding = max(len(idle) / platform.cores() / _EXITS_PER_CORE, 1)
        for process in idle:
            process.allow(process.seconds * crowding)
        for process in idle + busy:
            process.process.wait()
            process.close()


class Lease(Generic[P]):
    """One trial's hold on a process, which is taken when it is first needed."""

    def __init__(self, pool: Pool[P]) -> None:
        self._pool = pool
        self._process: P | None = None

    @property
    def process(self) -> P:
        self._process = self._process or self._pool.take()
        return self._process

    @property
    def is_lost(self) -> bool:
        return self._process is not None and self._process.process.poll() is not None

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            self._pool.give_back(process)
