"""A clock that runs as the real one does, and that any process of a test can put forward."""

import math
import os
import threading
import time
from types import SimpleNamespace

# It names a file, each byte of which puts the clock forward by a hundredth of a second.
VARIABLE = "TEST_CLOCK"
_real_monotonic, _real_counter = time.monotonic, time.perf_counter


class Clock:
    def __init__(self, path):
        self.path = path

    def skipped(self):
        return os.path.getsize(self.path) / 100

    def advance(self, seconds):
        with open(self.path, "ab") as file:
            file.write(b"." * math.ceil(seconds * 100))

    def install(self):
        """Have ci-eval in this process read it, and skip its pauses between retries."""
        from ci_eval.system import pacing
        from ci_eval.worker import clock as stopwatch

        advance = self.advance

        class Impatient(threading.Condition):
            def wait(self, timeout=None):
                return super().wait() if timeout is None else advance(timeout)

        time.monotonic = lambda: _real_monotonic() + self.skipped()
        stopwatch.Clock.now = staticmethod(lambda: _real_counter() + self.skipped())
        pacing.threading = SimpleNamespace(**vars(threading) | {"Condition": Impatient})
