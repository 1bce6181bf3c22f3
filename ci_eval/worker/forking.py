"""A worker that has imported the agent, and only makes copies of itself. Linux only."""

from __future__ import annotations

import atexit
import gc
import io
import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress

from ci_eval.worker.leftovers.processes import has_children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any, NoReturn

_REAP_SECONDS = 0.005


def is_safe(own_descriptors: Collection[int]) -> bool:
    """Whether the import left nothing that copies would lose or share."""
    threading = sys.modules.get("threading")
    # A temporary folder is meant for one process.
    made_temporary = getattr(sys.modules.get("tempfile"), "_name_sequence", None)
    if made_temporary or (threading and threading.active_count() > 1) or has_children():
        return False
    if signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL or signal.getitimer(signal.ITIMER_REAL)[0]:
        return False
    descriptors = (int(name) for name in os.listdir("/proc/self/fd"))
    if any(_is_shared(descriptor) for descriptor in descriptors if descriptor not in own_descriptors):
        return False
    with open("/proc/self/maps", "rb") as maps:
        return b" rw-s " not in maps.read() and _is_alone()


def _is_shared(descriptor: int) -> bool:
    """A connection or a position in a file is. A log that is only appended to is not."""
    import fcntl

    try:
        name, flags = os.readlink(f"/proc/self/fd/{descriptor}"), fcntl.fcntl(descriptor, fcntl.F_GETFL)
    except OSError:  # The listing's own.
        return False
    return name not in ("/dev/null", "/dev/urandom") and not (os.path.isfile(name) and flags & os.O_APPEND)


def _is_alone() -> bool:
    """Some native libraries, such as numpy's, stop their threads for a fork and start them when next needed."""
    if len(os.listdir("/proc/self/task")) > 1:
        import warnings

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if not (pid := os.fork()):
                os._exit(0)
        os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) == 1


class ForkServer:
    def __init__(self, channel: int) -> None:
        self._channel = socket.socket(fileno=channel)
        random, numpy = sys.modules.get("random"), sys.modules.get("numpy.random")
        generators = [getattr(random, "Random", None), getattr(numpy, "BitGenerator", None)]
        found = _instances(io.TextIOWrapper, io.BufferedWriter, *filter(None, generators))
        self._files = [each for each in found if isinstance(each, io.IOBase)]
        self._generators = [each for each in found if not isinstance(each, io.IOBase)]
        _flush(self._files)

    def serve(self) -> tuple[int, int]:
        """Returns only in a copy, with the descriptors of its requests and its answers."""
        while True:
            self._report_exits()
            if not select.select([self._channel], [], [], _REAP_SECONDS)[0]:
                continue
            message, descriptors, _, _ = socket.recv_fds(self._channel, 2**16, 3)
            if not message:
                os._exit(0)
            try:
                pid = os.fork()
            except OSError:
                pid = -1
            if not pid:
                return self._become_copy(*descriptors, **json.loads(message))
            self._channel.send(b"started %d 0" % pid)
            for descriptor in descriptors:
                os.close(descriptor)

    def _report_exits(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._channel.send(b"ended %d %d" % (ended[0], os.waitstatus_to_exitcode(ended[1])))

    def _become_copy(
        self, requests: int, answers: int, log: int, *, variables: dict[str, str], proxy: list[Any] | None
    ) -> tuple[int, int]:
        os.setsid()
        self._channel.close()
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)
        os.environ.update(variables)
        self._reseed()
        if proxy:
            _connect_from(*proxy)
        return requests, answers

    def _reseed(self) -> None:
        """With one seed, every copy's first trial would be the same draw."""
        for generator in self._generators:
            with suppress(Exception):
                if hasattr(generator, "seed"):
                    generator.seed()
                else:
                    generator.state = type(generator)().state
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()

    def leave(self) -> NoReturn:
        """End a copy. The interpreter's own clean-up would touch every page that it shares."""
        atexit._run_exitfuncs()
        _flush([*self._files, *_instances(io.TextIOWrapper, io.BufferedWriter)])
        os._exit(0)


def _instances(*kinds: type) -> list[Any]:
    """By their type itself, since a lazy proxy acts when it is asked for its class."""
    everything = gc.get_objects()
    wanted = {kind for kind in set(map(type, everything)) if issubclass(kind, kinds)}
    return [each for each in everything if type(each) in wanted]


def _flush(files: list[Any]) -> None:
    for file in files:
        with suppress(Exception):
            file.flush()


def _connect_from(address: str, port: int) -> None:
    """A client made at import has the template's URL for the proxy, which tells copies apart by their address."""

    def bound_first(connect: Any) -> Any:
        def method(self: socket.socket, peer: Any) -> Any:
            if peer == ("127.0.0.1", port):
                with suppress(OSError):  # It is bound already.
                    self.bind((address, 0))
            return connect(self, peer)

        return method

    for name in "connect", "connect_ex":
        setattr(socket.socket, name, bound_first(getattr(socket.socket, name)))
