"""One trial's hold on a Python worker, in which its agent, hooks and checks all see the same memory."""

from typing import Any

from ci_eval.errors import NoResponse
from ci_eval.targets.processes.pool import Lease, Pool
from ci_eval.targets.processes.workers import Worker


class WorkerLease(Lease[Worker]):
    def __init__(self, pool: Pool[Worker], folder: str | None = None) -> None:
        super().__init__(pool)
        self.folder = folder

    @property
    def process(self) -> Worker:
        worker = super().process
        worker.inside = self.folder
        worker.observers.move_to(self.folder)
        return worker

    def call(self, request: dict[str, Any], seconds: float, subject: str) -> Any:
        """Run a hook or a check. Raises NoResponse."""
        worker = self.process
        answer = worker.ask(request, seconds, subject)
        log = worker.take_log()
        worker.observers.forget()
        if isinstance(answer, NoResponse):
            raise NoResponse(f"{answer}\n{log}".strip())
        return answer
