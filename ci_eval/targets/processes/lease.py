"""One trial's hold on a Python worker, in which its agent, hooks and checks all see the same memory."""

from collections.abc import Callable
from typing import Any, Protocol

from ci_eval.errors import NoResponse
from ci_eval.targets.processes.pool import Pool
from ci_eval.targets.processes.workers import Worker


class Caller(Protocol):
    @property
    def is_lost(self) -> bool:
        """Its process has ended, and its memory with it."""

    def call(self, request: dict[str, Any], seconds: float, subject: str) -> Any:
        """Run a hook or a check. Raises NoResponse."""

    def close(self) -> None: ...


class WorkerLease:
    def __init__(self, pool: Callable[[], Pool]) -> None:
        self._pool = pool
        self._worker: Worker | None = None

    @property
    def worker(self) -> Worker:
        """It is taken when it is first needed."""
        self._worker = self._worker or self._pool().take()
        return self._worker

    @property
    def is_lost(self) -> bool:
        return self._worker is not None and self._worker.process.poll() is not None

    def call(self, request: dict[str, Any], seconds: float, subject: str) -> Any:
        worker = self.worker
        answer = worker.ask(request, seconds, subject)
        log = worker.take_log()
        # What a hook or a check records is no call of the agent's.
        worker.calls.take()
        if isinstance(answer, NoResponse):
            raise NoResponse(f"{answer}\n{log}".strip())
        return answer

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            self._pool().give_back(worker)
