"""Starting the workers of one agent, as fast as the machine can bear."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.model.record import ToolCall
from ci_eval.system import platform
from ci_eval.targets.observers.base import NewObservers
from ci_eval.targets.processes.pool import Pool
from ci_eval.targets.processes.workers import Recipe, Worker

if TYPE_CHECKING:
    from ci_eval.targets.processes.fork_server import ForkServer


class WorkerPool(Pool[Worker]):
    def __init__(self, recipe: Recipe, seconds: float, new_observers: NewObservers, *, forks: bool = False) -> None:
        super().__init__(self._new_worker, self._fits)
        self.recipe, self._new_observers = recipe, new_observers
        self._seconds = max(seconds, limits.START_SECONDS)
        self._may_fork = forks and sys.platform == "linux" and bool(recipe.entry_point) and not recipe.is_debugging
        self._fork_server: ForkServer | None = None
        # What the last worker to start has said of the agent, and of its import.
        self.about: dict[str, Any] = {}
        # The place of an entry of `tools` that cannot be watched, and why.
        self.bad_tool: tuple[int, str] | None = None
        self.late_calls: list[ToolCall] = []

    def _fits(self, starting: int) -> bool:
        if not self.about:
            return False
        # Imports that compute only slow each other down, beyond one for each core.
        if starting + 1 > max(platform.cores() / max(self.about["busy_share"], 0.01), 1):
            return False
        size: int = self.about["bytes"]
        return size < 50 * limits.MIB or platform.room_in_memory() > size * (starting + 2)

    def _new_worker(self) -> Worker:
        worker = self._launch()
        about = worker.ask(None, self._seconds, "Importing it")
        log = worker.take_log()
        worker.observers.forget()
        worker.take_observations()
        if isinstance(about, NoResponse):
            worker.close()
            raise NoResponse(f"{about}\n{log}".strip())
        if "bad_tool" in about:
            worker.close()
            self.bad_tool = about["bad_tool"]
            raise NoResponse(about["bad_tool"][1])
        self.about = about
        return worker

    def _launch(self) -> Worker:
        if self._may_fork:
            self._may_fork = False
            from ci_eval.targets.processes import fork_server

            self._fork_server = fork_server.start(self.recipe, self._seconds, self._new_observers)
        observers = self._new_observers()
        if server := self._fork_server:
            with suppress(NoResponse):
                return Worker(server.launch, self.recipe.environment, observers)
        return self.recipe.start(observers)

    def close(self) -> None:
        idle = list(self._idle)
        super().close()
        self.late_calls += (call for worker in idle for call in worker.late_calls())
        server, self._fork_server = self._fork_server, None
        if server:
            server.close()
