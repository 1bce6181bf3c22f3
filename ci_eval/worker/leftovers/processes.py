"""Processes that a turn left running, at any depth, which could write to the tool log during another trial."""

from __future__ import annotations

import os
import sys

from ci_eval.worker.leftovers.tracking import housekeepers_processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CAN_BE_FOLLOWED = sys.platform == "linux" and os.path.isdir("/proc/self")
_PR_SET_CHILD_SUBREAPER = 36
_POOL_NAMES = "PoolWorker", "LokyProcess", "Manager"


class Processes:
    def __init__(self) -> None:
        self.may_miss_orphans = not _adopt_orphans()
        # Other people's, and those started before the turn. What they start is ignored with them.
        self.ignored: set[int] = set()
        self.ignore_running()

    def may_have_started(self) -> bool:
        """Quick enough for every turn."""
        return self.may_miss_orphans or has_children()

    def ignore_running(self) -> None:
        if self.may_have_started():
            self.ignored = set(ids()) - _pool_processes()

    def working(self) -> str | None:
        """What to call the first process that is at work, if there is one."""
        if not self.may_have_started():
            return None
        running, pools = ids(), _pool_processes()
        self.ignored.intersection_update(running)
        housekeepers_processes.intersection_update(running)
        for pid in sorted(set(running) - self.ignored - pools - {os.getpid()}):
            try:
                if not self._is_ours(pid):
                    self.ignored.add(pid)
                elif (status := Status(pid)).is_running and not _waits_for_input(pid):
                    return f"the process {status.name}"
            except OSError:  # It has ended. The next look finds what it left.
                continue
        return None

    def _is_ours(self, pid: int) -> bool:
        if pid == os.getpid():
            return True
        if not pid or pid in self.ignored or pid in housekeepers_processes:
            return False
        status = Status(pid)
        return self._is_ours(status.parent) or (self.may_miss_orphans and status.session == os.getpid())


class Status:
    """Raises OSError if the process is gone."""

    def __init__(self, pid: int) -> None:
        self.name, _, rest = read(pid, "stat").partition("(")[2].rpartition(")")
        state, parent, _, session = rest.split()[:4]
        self.is_running, self.parent, self.session = state not in "ZX", int(parent), int(session)


def ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def read(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", encoding="utf-8", errors="replace") as file:
        return file.read()


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _adopt_orphans() -> bool:
    """A process whose parent has ended then becomes our child, so that no daemon gets away."""
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, OSError, AttributeError):
        return False


def _waits_for_input(pid: int) -> bool:
    """As an idle server on a pipe does. Only a process that writes to that pipe can make it go on."""
    return all("pipe_read" in read(pid, f"task/{thread}/wchan") for thread in os.listdir(f"/proc/{pid}/task"))


def _pool_processes() -> set[int]:
    """A pool's jobs are followed instead, and so are the processes that these start."""
    children = list(_global("multiprocessing.process", "_children"))
    found = {child.pid for child in children if any(name in child.name for name in _POOL_NAMES)}
    for manager in list(_global("concurrent.futures.process", "_threads_wakeups")):
        found.update(list(manager.processes))
    found.add(getattr(_global("multiprocessing.forkserver", "_forkserver"), "_forkserver_pid", 0))
    found.add(getattr(_global("multiprocessing.resource_tracker", "_resource_tracker"), "_pid", 0))
    return found


def _global(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, ())
