"""Everything that depends on the operating system: interpreters, command lines and process groups."""

import os
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

WINDOWS = sys.platform == "win32"
DEFAULT_PYTHON = "python" if WINDOWS else "python3"

# Keeps the last line that it read. When ci-eval dies, however it dies, its input ends and it kills those groups.
_REAPER = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'
_groups: set[int] = set()
_reaper: list["subprocess.Popen[bytes]"] = []
_lock = threading.Lock()


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if WINDOWS else "bin/python")


def split_command(line: str) -> list[str]:
    return shlex.split(line.replace("\\", "\\\\") if WINDOWS else line)


def describe_exit(code: int) -> str:
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with code {code}"


def start_group(arguments: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process that Ctrl-C does not reach, and that can be ended with its children."""
    if sys.platform == "win32":
        return subprocess.Popen(arguments, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP, **options)
    with _lock:
        if not _reaper:
            quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
            _reaper.append(subprocess.Popen(["/bin/sh", "-c", _REAPER], stdin=subprocess.PIPE, bufsize=0, **quiet))
        process = subprocess.Popen(arguments, start_new_session=True, **options)
        _groups.add(process.pid)
        _tell_reaper()
    return process


def end_group(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        import psutil

        # By descent too, since a child may have started a group of its own.
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
    with _lock:
        if sys.platform != "win32" and process.pid in _groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            _groups.remove(process.pid)
            _tell_reaper()
    process.wait()


def _tell_reaper() -> None:
    assert _reaper[0].stdin
    with suppress(BrokenPipeError):
        _reaper[0].stdin.write(f"{' '.join(map(str, _groups))}\n".encode())
