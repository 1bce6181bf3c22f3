"""The workers of one agent: as many as trials are waiting for, and as the machine can bear."""

import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.system import platform
from ci_eval.targets.processes import first_worker
from ci_eval.targets.processes.workers import Recipe, Worker

if TYPE_CHECKING:
    from ci_eval.proxy.route import ProxyRoute
    from ci_eval.proxy.server import Proxy
    from ci_eval.targets.processes.fork_server import ForkServer


class Pool:
    def __init__(self, recipe: Recipe, seconds: float, proxy: "Proxy | None" = None, *, copies: bool = False) -> None:
        """With `copies`, the agent is imported once and its process is forked, where that is safe."""
        self.recipe, self._proxy = recipe, proxy
        self._seconds = max(seconds, limits.START_SECONDS)
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._busy = self._starting = self._waiting = 0
        self._failure: NoResponse | None = None
        self._closed = False
        self._copies = copies
        self._is_first = sys.platform == "linux" and bool(recipe.arguments[0]) and not recipe.is_debugging
        self._template: ForkServer | None = None
        # What the last worker to start has said of the agent, and of its import.
        self.about: dict[str, Any] = {}

    def take(self) -> Worker:
        """The first worker to be free, whether it is new or has just finished a trial."""
        with self._lock:
            self._waiting += 1
            try:
                while not self._has_idle():
                    # If a further worker cannot start, those that run will do.
                    if self._failure and not self._busy and not self._starting:
                        failure, self._failure = self._failure, None
                        raise failure
                    while not self._failure and self._starting < self._waiting and self._has_room():
                        self._starting += 1
                        threading.Thread(target=self._start, daemon=True).start()
                    self._changed.wait()
            finally:
                self._waiting -= 1
                if self._waiting:
                    self._changed.notify_all()
            self._busy += 1
            return self._idle.pop()

    def _has_room(self) -> bool:
        if not (self._busy or self._starting) or (self._template and self._copies):
            return True
        if not self.about:
            return False
        # Imports that compute only slow each other down, beyond one for each core.
        at_once = platform.cores() / max(self.about["busy_share"], 0.01)
        fits = self.about["bytes"] < 50 * limits.MIB or platform.room_in_memory() > self.about["bytes"] * (
            self._starting + 2
        )
        return bool(self._starting + 1 <= max(at_once, 1) and fits)

    def _has_idle(self) -> bool:
        # A thread that one trial left behind can end its worker. That is no fault of the next trial.
        while self._idle and (self._idle[-1].process.poll() is not None or self._is_unwanted(self._idle[-1])):
            self._workers.remove(dead := self._idle.pop())
            dead.close()
            self._failure = None
        return bool(self._idle)

    def _is_unwanted(self, worker: Worker) -> bool:
        return worker.template is not None and not self._copies

    def stop_copying(self) -> None:
        self._copies = False

    def give_back(self, worker: Worker) -> None:
        if not worker.is_reusable:
            worker.end()
        with self._lock:
            self._busy -= 1
            if worker.is_reusable and not worker.stopped:
                self._idle.append(worker)
            else:
                self._workers.remove(worker)
                worker.close()
                self._failure = None
            if self._waiting:
                self._changed.notify_all()

    def _start(self) -> None:
        try:
            result: Worker | NoResponse = self._new_worker()
        except Exception as error:
            result = NoResponse(str(error))
        with self._lock:
            self._starting -= 1
            if isinstance(result, NoResponse):
                self._failure = result
            else:
                self._idle.append(result)
            self._changed.notify_all()

    def _new_worker(self) -> Worker:
        if self._is_first and (worker := self._start_first()):
            return worker
        if self._copies and self._template:
            with suppress(NoResponse):
                return self._ready(self._template.copy(self.recipe.environment, self._new_route()))
            self.stop_copying()
        return self._ready(self.recipe.start(self._new_route()))

    def _start_first(self) -> Worker | None:
        """Gives the worker, unless it has become the template."""
        self._is_first = False
        _, worker, channel = first_worker.start(self.recipe, self._new_route())
        self._ready(worker, {"may_copy": self._copies})
        if not self.about["is_template"]:
            channel.close()
            return worker
        from ci_eval.targets.processes.fork_server import ForkServer

        with self._lock:
            self._workers.remove(worker)
            self._template = ForkServer(worker, channel)
        return None

    def _new_route(self) -> "ProxyRoute | None":
        return self._proxy.new_route() if self._proxy else None

    def _ready(self, worker: Worker, order: Any = None) -> Worker:
        with self._lock:
            self._workers.append(worker)
        about = NoResponse("The run has ended.") if self._closed else worker.ask(order, self._seconds, "Importing it")
        log = worker.take_log()
        worker.calls.take()
        if isinstance(about, NoResponse):
            worker.close()
            raise NoResponse(f"{about}\n{log}".strip())
        self.about = about
        return worker

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers, idle = list(self._workers), list(self._idle)
        # An idle worker gets a moment to exit by itself, so that its atexit handlers run.
        for worker in idle:
            assert worker.process.stdin
            worker.allow(1)
            with suppress(OSError):
                worker.process.stdin.close()
        for worker in workers:
            if worker in idle:
                worker.process.wait()
            worker.close()
        if self._template:
            self._template.close()
        if self._proxy:
            self._proxy.close()
