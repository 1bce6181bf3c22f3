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
    _flush_files()
    os._exit(0)


def _flush_files() -> None:
    everything = gc.get_objects()
    # By their type itself, since a lazy proxy acts when it is asked for its class.
    kinds = {kind for kind in set(map(type, everything)) if issubclass(kind, io.IOBase)}
    for file in [each for each in everything if type(each) in kinds]:
        with suppress(Exception):
            file.flush()
