"""Our end of the process from which workers are forked. `worker.forking.server` is the other end."""

import os
import queue
import signal
import socket
import threading
from contextlib import closing, suppress
from typing import IO, Any

import msgspec

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.system import platform
from ci_eval.targets.observers.base import NewObservers
from ci_eval.targets.processes.workers import Recipe, Worker, new_pipes


class _Fork:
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
    def __init__(self, server: Worker, channel: socket.socket) -> None:
        self._server, self._channel = server, channel
        self._lock = threading.Lock()
        self._started: queue.SimpleQueue[_Fork | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def launch(self, worker: Worker) -> Any:
        """Raises NoResponse if no fork can be made."""
        mark = platform.new_mark()
        order = msgspec.json.encode({"variables": {**worker.variables, platform.MARK: mark}, "spool": worker.spool})
        with new_pipes() as (ours, theirs), self._lock:
            try:
                socket.send_fds(self._channel, [order], [*theirs, worker.log.fileno()])
                fork = self._started.get(timeout=limits.START_SECONDS * 6)
            except (OSError, queue.Empty):
                fork = None
        if not fork:
            raise NoResponse("The worker could not be forked.")
        fork.stdin, fork.stdout = ours
        platform.adopt_group(fork.pid, mark)
        return fork

    def _listen(self) -> None:
        running: dict[int, _Fork] = {}
        with suppress(OSError):
            while message := self._channel.recv(64):
                kind, pid, code = message.split()
                if kind == b"ended":
                    running.pop(int(pid), _Fork(0)).note_end(int(code))
                else:
                    self._started.put(running.setdefault(int(pid), _Fork(int(pid))) if int(pid) > 0 else None)
        # Nobody is left to tell us when these end.
        for fork in running.values():
            fork.kill()
            fork.note_end(-signal.SIGKILL)
        self._started.put(None)

    def close(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        self._server.ask_to_exit(is_idle=True)
        self._server.process.wait()
        self._server.close()
        self._channel.close()


def start(recipe: Recipe, seconds: float, new_observers: NewObservers) -> ForkServer | None:
    """One that has run as much of the agent's opening as forks can share, if there can be one at all."""
    with closing(new_observers()) as observers:
        another_workers = observers.variables(recipe.environment)
    limit = None
    while limit != -1:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            server = recipe.start(new_observers(), channel := theirs.fileno())
        own = {name: value for name, value in server.variables.items() if value != another_workers.get(name)}
        order = {"parent": os.getpid(), "channel": channel, "own_variables": own, "limit": limit}
        answer = server.ask(order, seconds, "Importing it")
        forks = ForkServer(server, ours)
        if isinstance(answer, dict) and answer["is_ready"]:
            return forks
        forks.close()
        # An import cannot be undone, so the next one stops short of it. After a crash, a worker will show the cause.
        limit = answer["statements"] - 1 if isinstance(answer, dict) else -1
    return None
