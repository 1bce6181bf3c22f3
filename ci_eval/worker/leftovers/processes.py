"""Processes that a turn left running, which could write to the tool log during another trial. Linux only."""

from __future__ import annotations

import os
import stat
import sys

if sys.platform != "win32":
    import resource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LISTENING = "0A"


class Processes:
    def __init__(self) -> None:
        self.used = _used_by_ended_children()
        # Those started at import, servers, and other people's.
        self.ignored = set(_ids()) if self.used or has_children() else set()

    def may_have_started(self) -> bool:
        """Quick enough for every turn. A child that has ended may have left children of its own."""
        return self.used != _used_by_ended_children() or has_children()

    def ignore_running(self) -> None:
        if self.may_have_started():
            self.used, self.ignored = _used_by_ended_children(), set(_ids())

    def working(self) -> str | None:
        """What to call the first process that is at work, if there is one."""
        if not self.may_have_started():
            return None
        used, ids = _used_by_ended_children(), _ids()
        self.ignored.intersection_update(ids)
        for pid in ids:
            try:
                name = None if pid in self.ignored else self._working(pid)
            except (OSError, ValueError):  # It has ended.
                continue
            if name:
                return f"the process {name}"
        self.used = used
        return None

    def _working(self, pid: int) -> str | None:
        name, _, rest = _read(f"/proc/{pid}/stat").partition("(")[2].rpartition(")")
        state, parent, _, session = rest.split()[:4]
        is_orphan = int(session) == os.getpid() != pid and _session_of(int(parent)) != os.getpid()
        if not (int(parent) == os.getpid() or is_orphan):
            # A child's own children are its affair while it lives.
            if int(session) != os.getpid():
                self.ignored.add(pid)
            return None
        try:
            if state != "Z" and _serves(pid):
                self.ignored.add(pid)
        except PermissionError:  # It runs as another user.
            return name
        return None if state == "Z" or pid in self.ignored else name


def _ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _session_of(pid: int) -> int | None:
    return os.getsid(pid) if pid else None


def _used_by_ended_children() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def _open_files(pid: int) -> set[tuple[str, bool]]:
    """Each file's name, and whether it is open for writing."""
    from contextlib import suppress

    found = set()
    for number in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            link = f"/proc/{pid}/fd/{number}"
            found.add((os.readlink(link), bool(os.lstat(link).st_mode & stat.S_IWUSR)))
    return found


def _serves(pid: int) -> bool:
    """Whether it waits for requests: as a pool's worker, on a pipe that we write to, or on a port."""
    children = {child.pid: child for child in list(_global("multiprocessing.process", "_children"))}
    if pid in children:
        # A pool's jobs are followed instead.
        managers = list(_global("concurrent.futures.process", "_threads_wakeups"))
        return "PoolWorker" in children[pid].name or any(pid in manager.processes for manager in managers)
    theirs, ours = _open_files(pid), _open_files(os.getpid())
    if any(name.startswith("pipe:") and (name, True) in ours - theirs for name, _ in theirs):
        return True
    # Some releases of asyncio give a process a socket as its input.
    stdin = f"/proc/{pid}/fd/0"
    is_on_socket = os.path.lexists(stdin) and os.readlink(stdin).startswith("socket:")
    return is_on_socket or not (theirs - ours).isdisjoint(_listening())


def _listening() -> set[tuple[str, bool]]:
    tables = [_read(path) for path in ("/proc/net/tcp", "/proc/net/tcp6") if os.path.exists(path)]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return {(f"socket:[{row[9]}]", True) for row in rows if row[3] == _LISTENING}


def _global(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, ())
