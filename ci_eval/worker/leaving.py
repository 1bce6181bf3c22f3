"""The end of a worker, or of ci-eval. The interpreter's own would free each object by itself, which is slow."""

from __future__ import annotations

import atexit
import gc
import io
import os
import stat
import sys
from contextlib import suppress


def leave(code: int = 0, *, may_have_files: bool = True) -> None:
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    for file in [sys.stdout, sys.stderr, *(_all_files() if may_have_files and _may_have_unwritten_files() else [])]:
        with suppress(Exception):
            file.flush()
    os._exit(code)


def _may_have_unwritten_files() -> bool:
    """Looking for them makes a fork copy all the memory that it shares. SQLite does its own writing."""
    try:
        paths = _open_for_writing()
        databases = {path for descriptor, path in paths.items() if os.pread(descriptor, 13, 0) == b"SQLite format"}
    except OSError:  # This is not Linux, or one is open only for writing.
        return True
    return any(path.removesuffix("-wal").removesuffix("-shm") not in databases for path in paths.values())


def _open_for_writing() -> dict[int, str]:
    """The path of each such file, by its descriptor. A link's permissions show how its file was opened."""
    links = {int(name): f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")}
    return {
        descriptor: os.readlink(link)
        for descriptor, link in links.items()
        if descriptor > 2 and os.path.isfile(link) and os.lstat(link).st_mode & stat.S_IWUSR
    }


def _all_files() -> list[io.IOBase]:
    everything = gc.get_objects()
    # By their type itself, since a lazy proxy acts when it is asked for its class.
    kinds = {kind for kind in set(map(type, everything)) if issubclass(kind, io.IOBase)}
    return [each for each in everything if type(each) in kinds]
