"""Reading a pipe by lines, with a view of those that have arrived."""

import io
import select
import time
from collections import deque
from typing import IO, cast

from ci_eval.worker.waiting import stay_awake_for

_READ_BYTES = 2**16


class Lines:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = cast(io.BufferedReader, pipe)
        self.arrived: deque[bytes] = deque()
        self._rest = bytearray()
        self.has_ended = False

    def read(self, room: int) -> bytes:
        """As `readline`: the line has no end if the pipe has closed, or if it is longer than `room`."""
        while not self.arrived:
            if self.has_ended or len(self._rest) >= room:
                return bytes(self._rest[:room])
            stay_awake_for(self._pipe.fileno())
            self._fill()
        return self.arrived.popleft()[:room]

    def gather(self, until: float) -> list[bytes]:
        """Take in what has been written, or wait for some until that time. Gives the lines that are new."""
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        return self._fill() if poller.poll(max(until - time.monotonic(), 0) * 1000) else []

    def _fill(self) -> list[bytes]:
        lines = io.BytesIO(self._pipe.read1(_READ_BYTES)).readlines()
        self.has_ended = not lines
        rest = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        if lines and self._rest:
            lines[0], self._rest = b"".join([self._rest, lines[0]]), bytearray()
        self._rest += rest
        self.arrived += lines
        return lines
