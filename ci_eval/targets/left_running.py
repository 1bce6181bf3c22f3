"""Processes that a command leaves running when it exits. What they call belongs to the same turn."""

import os
import signal
import sys
import time
from contextlib import suppress

from ci_eval.model.record import Gap, still_going
from ci_eval.worker.leftovers import LEFTOVER_SECONDS, processes

_REASON = (
    f"The command left {{}} running for more than {LEFTOVER_SECONDS} s after it exited, so later calls were not seen. "
    "Have it wait for that process, or end it, before it exits."
)


class LeftRunning:
    """Made before the command starts. `mark` is text that only its environment holds, which a daemon inherits."""

    def __init__(self, mark: str) -> None:
        self._mark = mark
        self._others = set(processes.ids()) if processes.CAN_BE_FOLLOWED else set()

    def wait(self, command: int) -> tuple[Gap, ...]:
        """Those that are still running when the time is up are ended, and leave a gap."""
        deadline = time.monotonic() + LEFTOVER_SECONDS
        # Twice, since a process may start another and end during one look.
        while left := self._find(command) or self._find(command):
            if time.monotonic() > deadline:
                for pid in left:
                    with suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                return still_going(_REASON.format(min(left.values())))
            time.sleep(0.01)
        return ()

    def _find(self, command: int) -> dict[int, str]:
        if not processes.CAN_BE_FOLLOWED:
            return _group(command)
        found = {}
        for pid in set(processes.ids()) - self._others:
            with suppress(OSError):
                status = processes.Status(pid)
                if status.is_running and (status.session == command or self._mark in processes.read(pid, "environ")):
                    found[pid] = f"the process {status.name}"
        return found


def _group(leader: int) -> dict[int, str]:
    """Under the negative id by which a signal reaches a whole group."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(leader, 0)
            return {-leader: "a process"}
    return {}
