"""The servers that `start` runs for an http target: one for each trial in flight."""

import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.evidence.tool_log import ToolLog
from ci_eval.system.process import Child, find_program
from ci_eval.targets.base import Environment

if TYPE_CHECKING:
    from ci_eval.proxy.server import Proxy

# Gives the command and the variables for a port.
Recipe = Callable[[int], tuple[list[str], dict[str, str]]]
_GRACE_SECONDS = 2


class Server(Child):
    def __init__(self, port: int, recipe: Recipe, place: Environment, proxy: "Proxy | None") -> None:
        (program, *arguments), variables = recipe(port)
        self.port, self.calls, self.route = port, ToolLog(), proxy.new_route() if proxy else None
        environment = {**place.environment, "PYTHONUNBUFFERED": "1", **variables, **self.calls.variables}
        environment |= self.route.variables(environment) if self.route else {}
        super().__init__(
            [find_program(program, place.folder, environment), *arguments],
            {self.calls.name: limits.RESPONSE_BYTES},
            cwd=place.folder,
            env=environment,
            **({"stdout": None, "stderr": None} if place.is_debugging else {"stdin": subprocess.DEVNULL}),
        )

    def wait_until_up(self, seconds: float, is_ready: Callable[[int], bool]) -> None:
        deadline = time.monotonic() + seconds
        while not (_accepts(self.port) and is_ready(self.port)):
            if self.process.poll() is not None:
                raise self.failure(f"{self.ending()} before it listened on port {self.port}")
            if time.monotonic() > deadline:
                raise self.failure(f"was not up on port {self.port} within {seconds:g} s")
            time.sleep(0.01)
        self.take_log()
        self.calls.take()

    def failure(self, what: str) -> NoResponse:
        log = self.take_log()
        return NoResponse(f"The server {what}. " + (f"Its last output:\n{log}" if log else "It printed nothing."))

    def has_died(self) -> bool:
        """A connection may break a moment before its process has gone."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.5)
        return self.process.returncode is not None

    def close(self) -> None:
        self.end()
        self.calls.close()
        if self.route:
            self.route.close()


class Servers:
    """With a `fixed_port` there can be only one, so trials take turns."""

    def __init__(
        self,
        recipe: Recipe,
        is_ready: Callable[[int], bool],
        place: Environment,
        proxy: "Proxy | None",
        fixed_port: int | None,
    ) -> None:
        self._recipe, self._is_ready, self._place, self._proxy = recipe, is_ready, place, proxy
        self._fixed_port = fixed_port
        self._room = threading.Semaphore(1 if fixed_port else limits.CONCURRENCY)
        self._lock = threading.Lock()
        self._all: dict[int, Server] = {}
        self._idle: list[Server] = []

    def take(self) -> Server:
        self._room.acquire()
        try:
            return self._take_idle() or self._start()
        except BaseException:
            self._room.release()
            raise

    def _take_idle(self) -> Server | None:
        while True:
            with self._lock:
                server = self._idle.pop() if self._idle else None
            if not server or server.process.poll() is None:
                return server
            self._discard(server)

    def _start(self) -> Server:
        if self._fixed_port and _accepts(self._fixed_port):
            raise NoResponse(f"Another program listens on port {self._fixed_port}. Stop it, or use {{{{ port }}}}.")
        with self._lock:
            port = self._fixed_port or next(port for port in iter(_free_port, 0) if port not in self._all)
            server = self._all[port] = Server(port, self._recipe, self._place, self._proxy)
        try:
            server.wait_until_up(max(self._place.timeout, limits.START_SECONDS), self._is_ready)
        except BaseException:
            self._discard(server)
            raise
        return server

    def give_back(self, server: Server, *, is_sound: bool = True) -> None:
        """One that did not finish its answer may still be at work on it, so it serves no other trial."""
        if is_sound:
            with self._lock:
                self._idle.append(server)
        else:
            self._discard(server)
        self._room.release()

    def _discard(self, server: Server) -> None:
        with self._lock:
            was_open = self._all.pop(server.port, None)
        if was_open:
            server.close()

    def close(self) -> None:
        with self._lock:
            servers = list(self._all.values())
        # Asked first, so that one in a container can stop that too.
        for server in servers:
            server.process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        for server in servers:
            with suppress(subprocess.TimeoutExpired):
                server.process.wait(max(deadline - time.monotonic(), 0))
            self._discard(server)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _accepts(port: int) -> bool:
    for host in "127.0.0.1", "::1":
        with suppress(OSError), socket.create_connection((host, port), 1) as probe:
            # With nobody listening, a socket can be given that very port, and connect to itself.
            return bool(probe.getsockname() != probe.getpeername())
    return False
