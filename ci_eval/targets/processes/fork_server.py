"""Our end of a worker that makes copies of itself. `worker.forking` is the other end."""

import os
import queue
import signal
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

import msgspec

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.system import platform
from ci_eval.targets.observers.base import Observers
from ci_eval.targets.processes.workers import Worker, new_pipes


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
        threading.Thread(target=self._listen, daemon=True).start()

    def copy(self, environment: Mapping[str, str], observers: Observers) -> Worker:
        """Raises NoResponse if none can be made."""
        return Worker(lambda worker, variables: self._start(worker.log, variables), environment, observers)

    def _start(self, log: IO[bytes], variables: dict[str, str]) -> Any:
        with new_pipes() as (ours, theirs), self._lock:
            try:
                order = {"variables": variables}
                socket.send_fds(self._channel, [msgspec.json.encode(order)], [*theirs, log.fileno()])
                copy = self._started.get(timeout=limits.START_SECONDS * 6)
            except (OSError, queue.Empty):
                copy = None
        if not copy:
            raise NoResponse("The worker could not be copied.")
        copy.stdin, copy.stdout = ours
        platform.adopt_group(copy.pid)
        return copy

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
