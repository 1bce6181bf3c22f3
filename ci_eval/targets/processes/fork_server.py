"""Our end of a worker that makes copies of itself. `worker.forking` is the other end."""

import itertools
import os
import queue
import signal
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

import msgspec

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.system import platform
from ci_eval.targets.processes.workers import Worker, new_pipes

if TYPE_CHECKING:
    from ci_eval.proxy.route import ProxyRoute


class _Copy:
    """What we need of a Popen, for a process that is not our own child."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, pid: int) -> None:
        self.pid, self._ended = pid, threading.Event()
        self.returncode: int | None = None

    def poll(self) -> int | None:
        return self.returncode

    def wait(self) -> int | None:
        self._ended.wait()
        return self.returncode

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def note_end(self, code: int) -> None:
        self.returncode = code
        self._ended.set()


class ForkServer:
    def __init__(self, worker: Worker, channel: socket.socket) -> None:
        self._worker, self._channel = worker, channel
        self._lock = threading.Lock()
        self._started: queue.SimpleQueue[_Copy | None] = queue.SimpleQueue()
        self._addresses = (f"127.{1 + n // 62_500}.{n // 250 % 250}.{1 + n % 250}" for n in itertools.count())
        # Held open, since it is looked at after every turn.
        self._calls = open(worker.calls.name, "rb", buffering=0)  # noqa: SIM115
        self._strays = worker.route.strays if worker.route else 0
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def was_reached(self) -> bool:
        """Whether a copy has used a variable that the import kept, so that what it did is credited to nobody."""
        route = self._worker.route
        return bool(self._calls.seek(0, os.SEEK_END) or (route and route.strays > self._strays))

    def copy(self, environment: Mapping[str, str], route: "ProxyRoute | None") -> Worker:
        """Raises NoResponse if none can be made."""
        worker = Worker(lambda worker, variables: self._start(worker.log, variables, route), environment, route)
        worker.template = self
        return worker

    def _start(self, log: IO[bytes], variables: dict[str, str], route: "ProxyRoute | None") -> Any:
        with new_pipes() as (ours, theirs), self._lock:
            try:
                order = {"variables": variables, "proxy": None if route is None else self._route(route)}
                socket.send_fds(self._channel, [msgspec.json.encode(order)], [*theirs, log.fileno()])
                copy = self._started.get(timeout=limits.START_SECONDS * 6)
            except (OSError, queue.Empty):
                copy = None
        if not copy:
            raise NoResponse("The worker could not be copied.")
        copy.stdin, copy.stdout = ours
        platform.adopt_group(copy.pid)
        return copy

    def _route(self, route: "ProxyRoute") -> tuple[str, int]:
        assert self._worker.route
        self._worker.route.forks[address := next(self._addresses)] = route
        return address, route.port

    def _listen(self) -> None:
        running: dict[int, _Copy] = {}
        with suppress(OSError):
            while message := self._channel.recv(64):
                kind, pid, code = message.split()
                if kind == b"ended":
                    running.pop(int(pid), _Copy(0)).note_end(int(code))
                else:
                    self._started.put(running.setdefault(int(pid), _Copy(int(pid))) if int(pid) > 0 else None)
        # Nobody is left to tell us when these end.
        for copy in running.values():
            copy.kill()
            copy.note_end(-signal.SIGKILL)
        self._started.put(None)

    def close(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        self._worker.allow(1)
        self._worker.process.wait()
        self._worker.close()
        self._channel.close()
        self._calls.close()
