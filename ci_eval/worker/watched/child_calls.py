"""The calls of the agent's child processes. They go to a file, which the turn passes on in order with its own."""

from __future__ import annotations

import json
import os
from _thread import allocate_lock
from collections import Counter
from typing import Any

from ci_eval.worker.recorder import LOG_VARIABLE, append_to_log

_SUFFIX = ".calls"
_SITE = os.path.join(os.path.dirname(__file__), "site") + os.pathsep
_reading = allocate_lock()
# How many bytes of each file have been passed on.
_taken: Counter[str] = Counter()


def follow_programs(is_on: bool) -> None:
    """A Python that is started as a program inherits nothing but variables."""
    others = os.environ.get("PYTHONPATH", "").replace(_SITE, "").removesuffix(_SITE[:-1])
    if paths := (_SITE + others).rstrip(os.pathsep) if is_on else others:
        os.environ["PYTHONPATH"] = paths
    else:
        os.environ.pop("PYTHONPATH", None)


def report(kind: str, **fields: Any) -> None:
    """In a child."""
    append_to_log({"kind": kind, **fields}, _SUFFIX)


def take_reports() -> list[dict[str, Any]]:
    """Those that children have made since the last time."""
    path = os.environ.get(LOG_VARIABLE, "") + _SUFFIX
    if path == _SUFFIX or not os.access(path, os.F_OK):
        return []
    with _reading, open(path, "rb") as file:
        file.seek(_taken[path])
        lines = [line for line in file if line.endswith(b"\n")]
        _taken[path] += sum(map(len, lines))
    return [json.loads(line) for line in lines]
