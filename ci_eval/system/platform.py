"""Everything that depends on the operating system: interpreters, command lines and process groups."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

WINDOWS = sys.platform == "win32"
DEFAULT_PYTHON = "python" if WINDOWS else "python3"
# A trial may hold a worker each for the agent, the judge and custom checks.
_OWN_FILES, _FILES_PER_TRIAL = 32, 14

# Keeps the last line that it read. When ci-eval dies, however it dies, its input ends and it kills those groups.
# They are stopped first, so that they do no more while reaper.py looks for what has left them.
_REAPER = """while read -r line; do groups=$line; done
send() { for group in $groups; do kill -s "$1" -- "-${group%:*}"; done; }
if [ "$groups" ]; then send STOP; "$@" $groups; send KILL; fi"""
# Each process that we start has a value of its own, by which its descendants are found.
MARK = "CI_EVAL_PROCESS"
_started: dict[int, float] = {}
_groups: dict[int, str] = {}
_reaper: list["subprocess.Popen[bytes]"] = []
_lock = threading.Lock()


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if WINDOWS else "bin/python")


def open_removable(path: Path) -> IO[bytes]:
    """A file, created if need be, which can be renamed and deleted while it is open."""
    if sys.platform != "win32":
        return open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0)
    import _winapi
    import msvcrt

    share_all, open_always = 7, 4
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    handle = _winapi.CreateFile(str(path), access, share_all, _winapi.NULL, open_always, 0, _winapi.NULL)
    return open(msvcrt.open_osfhandle(handle, os.O_RDWR), "r+b", buffering=0)


def lock(file: IO[bytes]) -> None:
    """It lasts until the file is closed, or this process dies. Raises OSError."""
    try:
        if sys.platform == "win32":
            import msvcrt

            # Far past the end, since nobody else can read a byte that is locked.
            file.seek(2**31 - 2)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        file.seek(0)


def try_lock(file: IO[bytes]) -> bool:
    """A file system that has no locks refuses none."""
    try:
        lock(file)
    except OSError as error:
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


def split_command(line: str) -> list[str]:
    return shlex.split(line.replace("\\", "\\\\") if WINDOWS else line)


def make_room_for(trials: int) -> int:
    """Raise the limit on open files as far as these trials need, and give the number that it allows at once."""
    if sys.platform == "win32":
        return trials
    import resource

    wanted, (soft, hard) = _OWN_FILES + trials * _FILES_PER_TRIAL, resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return trials
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
        )
    return max(1, min(trials, (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _OWN_FILES) // _FILES_PER_TRIAL))


def describe_exit(code: int) -> str:
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with code {code}"


def start_group(arguments: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process that Ctrl-C does not reach, and that can be ended with its children."""
    if sys.platform == "win32":
        started = time.time()
        process = subprocess.Popen(arguments, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP, **options)
        _started[process.pid] = started
        return process
    with _lock:
        if not _reaper:
            quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
            command = ["/bin/sh", "-c", _REAPER, "sh", sys.executable, "-P", str(Path(__file__).with_name("reaper.py"))]
            _reaper.append(subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, **quiet))
        variables = {**options.pop("env", os.environ), MARK: new_mark()}
        process = subprocess.Popen(arguments, start_new_session=True, env=variables, **options)
        _groups[process.pid] = variables[MARK]
        _tell_reaper()
    return process


def new_mark() -> str:
    return os.urandom(12).hex()


def adopt_group(pid: int, mark: str = "") -> None:
    """One that a process of ours has started for us."""
    with _lock:
        _groups[pid] = mark or new_mark()
        _tell_reaper()


def room_in_memory() -> int:
    """The bytes that further processes can have. A container may allow fewer than the machine has."""
    import psutil

    room: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        limit, used = (int(Path("/sys/fs/cgroup", name).read_text()) for name in ("memory.max", "memory.current"))
        counts = dict(line.split() for line in Path("/sys/fs/cgroup/memory.stat").read_text().splitlines())
        room = min(room, limit - used + int(counts.get("file", 0)))
    return room


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def end_group(process: "subprocess.Popen[bytes]") -> None:
    code, mark = process.poll(), _groups.get(process.pid)
    # One that has exited by itself may have started a daemon on purpose.
    if code is None or (code < 0 and mark):
        from ci_eval.system.reaper import end_descendants

        end_descendants([process.pid] if code is None else [], [mark] if mark else [])
        process.kill()
    elif WINDOWS:
        _end_orphans_of(process)
    with _lock:
        if sys.platform != "win32" and process.pid in _groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            del _groups[process.pid]
            _tell_reaper()
    process.wait()


def _end_orphans_of(process: "subprocess.Popen[bytes]") -> None:
    """Windows has no group to signal, but a child there keeps its parent's id after the parent has gone."""
    import psutil

    # An older process may have had a parent with the same id.
    started = _started.pop(process.pid, float("inf"))
    for other in psutil.process_iter(["ppid", "create_time"]):
        if other.info["ppid"] == process.pid and (other.info["create_time"] or 0) >= started:
            with suppress(psutil.Error):
                for orphan in [*other.children(recursive=True), other]:
                    orphan.kill()


def _tell_reaper() -> None:
    assert _reaper[0].stdin
    with suppress(BrokenPipeError):
        line = " ".join(f"{pid}:{mark}" for pid, mark in _groups.items())
        _reaper[0].stdin.write(f"{line}\n".encode())
