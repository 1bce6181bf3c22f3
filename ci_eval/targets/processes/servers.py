"""The servers that `start` runs for an http target: one for each trial in flight."""

import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ci_eval import limits
from ci_eval.errors import NoResponse
from ci_eval.system.process import find_program
from ci_eval.system.programs import Program
from ci_eval.targets.context import Environment
from ci_eval.targets.observers.base import NewObservers, Observers
from ci_eval.targets.processes.pool import Pool, Pooled

# Gives the command and the variables for a port.
Recipe = Callable[[int], tuple[list[str], dict[str, str]]]
_GRACE_SECONDS = 2
_lock, _given = threading.Lock(), set[int]()


class Server(Pooled):
    def __init__(
        self, port: int, recipe: Recipe, environment: Environment, observers: Observers, folder: str | None
    ) -> None:
        words, own = recipe(port)
        name, *arguments = observers.filled(words)
        observers.move_to(folder)
        self.port, self.observers = port, observers
        variables = {**environment.variables, "PYTHONUNBUFFERED": "1", **own}
        variables |= observers.variables(variables)
        found = find_program(name, environment.folder, variables)
        program = Program([found, *arguments], environment.folder, variables).inside(folder)
        super().__init__(
            program.arguments,
            observers.size_limits,
            cwd=program.folder,
            env=program.environment,
            **({"stdout": None, "stderr": None} if environment.is_debugging else {"stdin": subprocess.DEVNULL}),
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
        self.observers.forget()

    def failure(self, what: str) -> NoResponse:
        log = self.take_log()
        return NoResponse(f"The server {what}. " + (f"Its last output:\n{log}" if log else "It printed nothing."))

    def has_died(self) -> bool:
        """A connection may break a moment before its process has gone."""
        return self.exits_within(0.5)

    def stop(self) -> None:
        self.ask_to_exit(is_idle=True)
        self.process.wait()
        self.end()

    def ask_to_exit(self, *, is_idle: bool) -> None:
        # So that one in a container can stop that too.
        self.allow(_GRACE_SECONDS)
        self.process.terminate()


def server_pool(
    recipe: Recipe,
    is_ready: Callable[[int], bool],
    environment: Environment,
    new_observers: NewObservers,
    fixed_port: int | None,
    folder: str | None = None,
) -> Pool[Server]:
    """With a `fixed_port` there can be only one, so trials take turns. With a `folder`, they run in that copy."""

    def start() -> Server:
        if fixed_port and _accepts(fixed_port):
            raise NoResponse(f"Another program listens on port {fixed_port}. Stop it, or use {{{{ port }}}}.")
        # A port is free until its server listens, so it could be given out twice.
        with _lock:
            _given.add(port := fixed_port or next(port for port in iter(_free_port, 0) if port not in _given))
        try:
            server = Server(port, recipe, environment, new_observers(), folder)
            try:
                server.wait_until_up(max(environment.timeout, limits.START_SECONDS), is_ready)
            except NoResponse:
                server.close()
                raise
        finally:
            _given.discard(port)
        return server

    return Pool(start, lambda starting: not fixed_port)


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
