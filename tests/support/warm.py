"""ci-eval as a fork of a launcher that has done its imports, which are most of the cost of a small run."""

import atexit
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

LAUNCHER = [sys.executable, str(Path(__file__).with_name("launcher.py"))]
_idle = deque()


def _read_at_start(env):
    return {name: env[name] for name in env if re.fullmatch(r"(PYTHON|LC_|LD_).*|LANG|TZ", name)}


_USUAL = _read_at_start(os.environ) | {"PYTHONIOENCODING": "utf-8"}


def can_run(arguments, env):
    """Whether a fork would behave as a new interpreter does."""
    return sys.platform == "linux" and arguments[:1] in (("check",), ("action",)) and _read_at_start(env) == _USUAL


class _Launcher:
    def __init__(self):
        self.channel, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [*LAUNCHER, "--serve", str(theirs.fileno())],
                env=_USUAL,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self.lines = self.channel.makefile("rb")
        atexit.register(self.close)

    def close(self):
        self.channel.shutdown(socket.SHUT_WR)
        self.process.wait()


class Fork:
    """As much of a Popen as `Outcome` uses."""

    def __init__(self, arguments, cwd, env):
        # Two take turns, so that one run and the next differ in their hash seed, as they do for a user.
        self._launcher = _idle.popleft() if len(_idle) > 1 else _Launcher()
        self._outputs, theirs = zip(os.pipe(), os.pipe(), strict=True)
        self.args, self.returncode = [os.fspath(argument) for argument in arguments], None
        request = {"arguments": self.args, "cwd": str(cwd), "env": {name: os.fspath(env[name]) for name in env}}
        socket.send_fds(self._launcher.channel, [b"."], theirs)
        self._launcher.channel.sendall(json.dumps(request).encode() + b"\n")
        for descriptor in theirs:
            os.close(descriptor)
        self.pid = int(self._launcher.lines.readline())

    def communicate(self, timeout):
        deadline, unfinished = time.monotonic() + timeout, set(self._outputs)
        data = {output: bytearray() for output in self._outputs}
        while unfinished:
            if not (ready := select.select(unfinished, [], [], max(deadline - time.monotonic(), 0))[0]):
                raise subprocess.TimeoutExpired(self.args, timeout)
            for output in ready:
                data[output] += (piece := os.read(output, 2**16))
                if not piece:
                    unfinished.remove(output)
        self._wait()
        return data.values()

    def kill(self):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            self._wait()

    def _wait(self):
        self.returncode = int(self._launcher.lines.readline())
        for output in self._outputs:
            os.close(output)
        _idle.append(self._launcher)
