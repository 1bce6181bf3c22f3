"""The end of a worker. The interpreter's own would free a framework's objects one by one, which takes far longer."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from contextlib import suppress


def leave() -> None:
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    for file in [sys.stdout, sys.stderr, *(_all_files() if _may_have_unwritten_files() else [])]:
        with suppress(Exception):
            file.flush()
    os._exit(0)


def _may_have_unwritten_files() -> bool:
    """Looking for them makes a fork copy all the memory that it shares. SQLite does its own writing."""
    try:
        files = [int(name) for name in os.listdir("/proc/self/fd") if os.path.isfile(f"/proc/self/fd/{name}")]
        return any(os.pread(file, 13, 0) != b"SQLite format" for file in files if file > 2)
    except OSError:  # This is not Linux, or one is open only for writing.
        return True


def _all_files() -> list[io.IOBase]:
    everything = gc.get_objects()
    # By their type itself, since a lazy proxy acts when it is asked for its class.
    kinds = {kind for kind in set(map(type, everything)) if issubclass(kind, io.IOBase)}
    return [each for each in everything if type(each) in kinds]
