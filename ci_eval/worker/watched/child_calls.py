"""The calls of the agent's child processes. They go to a file, which the turn passes on in order with its own."""

from __future__ import annotations

import json
import os
from _thread import allocate_lock
from collections import Counter
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

from ci_eval.worker.leftovers.tracking import is_relay
from ci_eval.worker.patching import wrap
from ci_eval.worker.recorder import LOG_VARIABLE, append_to_log
from ci_eval.worker.watched.command_lines import may_hide_calls

# The kind of report that says that a program may be a Python which we cannot watch.
UNWATCHED = "unwatched"
_SUFFIX = ".calls"
_SITE = os.path.join(os.path.dirname(__file__), "site")
_reading = allocate_lock()
# How many bytes of each file have been passed on.
_taken: Counter[str] = Counter()


class _Programs:
    are_followed = is_wrapped = False


_unwatched: list[Any] = []


def follow_programs(is_on: bool) -> None:
    """A Python that is started as a program inherits nothing but variables."""
    if is_on or _Programs.are_followed:
        _set_path(os.environ, is_on)
    _Programs.are_followed = is_on
    if is_on and not _Programs.is_wrapped:
        import subprocess

        _Programs.is_wrapped = True
        wrap(subprocess.Popen, "__init__", _start_program)
        wrap(os, "system", _run_line)


def _set_path(variables: MutableMapping[str, str], is_on: bool) -> None:
    paths = os.fsdecode(variables.pop("PYTHONPATH", ""))
    others = [path for path in paths.split(os.pathsep) if paths and path != _SITE]
    if is_on or others:
        variables["PYTHONPATH"] = os.pathsep.join([_SITE, *others] if is_on else others)


def _start_program(start: Any, process: Any, /, *arguments: Any, **named: Any) -> None:
    """The agent may give it variables of its own."""
    command = arguments[0] if arguments else named.get("args")
    is_followed = _Programs.are_followed and LOG_VARIABLE in os.environ and not is_relay(command)
    if is_followed:
        if named.get("env") is not None:
            given = {os.fsdecode(name): value for name, value in named["env"].items()}
            named["env"] = {LOG_VARIABLE: os.environ[LOG_VARIABLE], **given}
        _set_path(named.get("env") or os.environ, True)
    start(process, *arguments, **named)
    if is_followed and may_hide_calls(command, is_shell_line=bool(named.get("shell"))):
        report(UNWATCHED)
        _unwatched.append(process)


def _run_line(run: Any, /, command: Any) -> Any:
    if _Programs.are_followed and may_hide_calls(command, is_shell_line=True):
        report(UNWATCHED)
    return run(command)


def report_unwatched() -> None:
    """As a turn begins, since it may give work to a program that was started earlier."""
    for process in _unwatched.copy():
        if process.poll() is None:
            report(UNWATCHED)
        else:
            with suppress(ValueError):  # Another turn has just removed it.
                _unwatched.remove(process)


def report(kind: str, **fields: Any) -> None:
    """The turn passes it on, whichever process makes it."""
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
