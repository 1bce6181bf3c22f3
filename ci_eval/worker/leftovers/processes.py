"""Processes that a turn left running, which could write to the tool log during another trial. Linux only."""

from __future__ import annotations

import os
import sys

if sys.platform != "win32":
    import resource

_LISTENING = "0A"


class Processes:
    def __init__(self) -> None:
        self.used = _used_by_ended_children()
        # Those started at import, servers, and other people's.
        self.ignored = set(_ids()) if self.used or _has_children() else set()

    def may_have_started(self) -> bool:
        """Quick enough for every turn. A child that has ended may have left children of its own."""
        before, self.used = self.used, _used_by_ended_children()
        return before != self.used or _has_children()

    def working(self) -> str | None:
        """What to call the first process that is at work, if there is one."""
        ids = _ids()
        self.ignored.intersection_update(ids)
        for pid in ids:
            try:
                name = None if pid in self.ignored else self._working(pid)
            except (OSError, ValueError):  # It has ended.
                continue
            if name:
                return f"the process {name}"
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
        if state != "Z" and _serves(pid):
            self.ignored.add(pid)
        return None if state == "Z" or pid in self.ignored else name


def _ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _session_of(pid: int) -> int | None:
    return os.getsid(pid) if pid else None


def _used_by_ended_children() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def _open_files(pid: int) -> dict[str, str]:
    from contextlib import suppress

    found = {}
    for number in os.listdir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            found[number] = os.readlink(f"/proc/{pid}/fd/{number}")
    return found


def _serves(pid: int) -> bool:
    """Whether it waits for requests: as a pool's worker, on a pipe that we hold, or on a port."""
    if pid in _pool_workers() or "from multiprocessing.resource_tracker" in (command := _read(f"/proc/{pid}/cmdline")):
        return True
    files = _open_files(pid)
    stdin = files.get("0", "")
    if stdin.startswith("socket:") or (stdin.startswith("pipe:") and stdin in _open_files(os.getpid()).values()):
        return True
    tables = [_read(path) for path in ("/proc/net/tcp", "/proc/net/tcp6") if os.path.exists(path)]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    ports = {f"socket:[{row[9]}]" for row in rows if row[3] == _LISTENING} - set(_open_files(os.getpid()).values())
    return "from multiprocessing.forkserver" in command or not ports.isdisjoint(files.values())


def _pool_workers() -> set[int]:
    """Their jobs are followed instead."""
    managers = list(getattr(sys.modules.get("concurrent.futures.process"), "_threads_wakeups", ()))
    children = list(getattr(sys.modules.get("multiprocessing.process"), "_children", ()))
    workers = {pid for manager in managers for pid in list(manager.processes)}
    return workers | {child.pid for child in children if "PoolWorker" in child.name}
