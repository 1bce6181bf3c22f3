"""A child process under watch: it is ended at its deadline, or when its output passes the limit."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from typing import IO, Any

from ci_eval import limits
from ci_eval.errors import NoResponse, RunError
from ci_eval.system import platform
from ci_eval.text.wording import tail

_LOG_END_BYTES = 2**16

_children: set["Child"] = set()
_lock = threading.Lock()
_watching = threading.Event()


def find_program(name: str, folder: Path, environment: Mapping[str, str]) -> str:
    is_path = "/" in name or os.sep in name
    found = shutil.which(
        os.path.abspath(folder / Path(name).expanduser()) if is_path else name, path=environment.get("PATH")
    )
    if not found:
        raise RunError(f'cannot run "{name}": ' + ("no such executable file" if is_path else "it is not on PATH"))
    # Not resolved: a virtual environment's python is a link, and only works as one.
    return os.path.abspath(found)


def scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile(buffering=0)


def size_of(file: IO[bytes] | str) -> int:
    if not isinstance(file, str):
        return os.fstat(file.fileno()).st_size
    try:
        return os.stat(file).st_size
    except OSError:
        return 0


def start(arguments: list[str], log: IO[bytes], **options: Any) -> "Popen[bytes]":
    try:
        return platform.start_group(arguments, **{"stdout": log, "stderr": log} | options)
    except (OSError, ValueError) as error:
        raise NoResponse(f"Could not start {arguments[0]}: {getattr(error, 'strerror', error)}") from None


class Child:
    """Output goes to files, which need no thread to drain them, and which a stray grandchild cannot hold open."""

    def __init__(self, arguments: list[str], watched: Mapping[Any, int] | None = None, **options: Any) -> None:
        """`watched` gives the size limit of each open file or path."""
        self._begin(lambda: start(arguments, self.log, **options), watched)

    def _begin(self, launch: Callable[[], "Popen[bytes]"], watched: Mapping[Any, int] | None) -> None:
        self.log = scratch_file()
        self.size_limits = {self.log: limits.OUTPUT_BYTES, **(watched or {})}
        self.deadline, self.seconds = float("inf"), 0.0
        self.stopped: str | None = None
        try:
            self.process = launch()
        except NoResponse:
            self.log.close()
            raise
        with _lock:
            _children.add(self)
            if not _watching.is_set():
                _watching.set()
                threading.Thread(target=_watch, daemon=True).start()

    def allow(self, seconds: float) -> None:
        self.deadline, self.seconds = time.monotonic() + seconds, seconds

    def unwatch(self) -> None:
        """What it has left running may go on until `end`."""
        with _lock:
            _children.discard(self)

    def excess(self) -> str | None:
        for file, limit in self.size_limits.items():
            if size_of(file) > limit:
                return f"wrote more than the limit of {limit // limits.MIB} MiB"
        return None

    def ending(self) -> str:
        """How it ended, as the rest of a sentence."""
        return self.stopped or platform.describe_exit(self.process.wait())

    def exits_within(self, seconds: float) -> bool:
        with suppress(TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is not None

    def take_log(self, length: int = 2000) -> str:
        """The end of what it printed since the last time."""
        if not (size := self.log.seek(0, os.SEEK_END)):
            return ""
        self.log.seek(max(size - _LOG_END_BYTES, 0))
        text = self.log.read(_LOG_END_BYTES).decode(errors="replace")
        self.log.seek(0)
        self.log.truncate()
        return tail(text, length)

    def end(self) -> None:
        self.unwatch()
        platform.end_group(self.process)


def end_all() -> None:
    for child in list(_children):
        child.stopped = "was interrupted"
        child.end()


def _watch() -> None:
    while True:
        time.sleep(0.025)
        with _lock:
            late = [c for c in _children if time.monotonic() > c.deadline or c.excess()]
            for child in late:
                child.stopped = child.excess() or f"timed out after {child.seconds:g} s"
        for child in late:
            child.end()
