"""The calls of the agent's child processes. They go to a file, which the turn passes on in order with its own."""

from __future__ import annotations

import json
import os
from _thread import allocate_lock
from collections import Counter
from collections.abc import Mapping, MutableMapping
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
        # Every other os.exec* and os.spawn* of POSIX calls one of these.
        for name in vars(os).keys() & {"execv", "execve", "posix_spawn", "posix_spawnp"}:
            wrap(os, name, _run_file)


def _set_path(variables: MutableMapping[str, str], is_on: bool) -> None:
    paths = os.fsdecode(variables.pop("PYTHONPATH", ""))
    others = [path for path in paths.split(os.pathsep) if paths and path != _SITE]
    if is_on or others:
        variables["PYTHONPATH"] = os.pathsep.join([_SITE, *others] if is_on else others)


def _is_followed(command: Any) -> bool:
    return _Programs.are_followed and LOG_VARIABLE in os.environ and not is_relay(command)


def _with_ours(given: Mapping[Any, Any] | None) -> dict[str, str] | None:
    """The agent may give a program variables of its own. With none, it inherits those of this process."""
    if given is None:
        _set_path(os.environ, True)
        return None
    variables = {LOG_VARIABLE: os.environ[LOG_VARIABLE], **{os.fsdecode(name): given[name] for name in given}}
    _set_path(variables, True)
    return variables


def _start_program(start: Any, process: Any, /, *arguments: Any, **named: Any) -> None:
    command = arguments[0] if arguments else named.get("args")
    is_followed = _is_followed(command)
    if is_followed and (variables := _with_ours(named.get("env"))):
        named["env"] = variables
    start(process, *arguments, **named)
    if is_followed and may_hide_calls(command, is_shell_line=bool(named.get("shell")), folder=named.get("cwd")):
        report(UNWATCHED)
        _unwatched.append(process)


def _run_file(run: Any, /, path: Any, argv: Any, *variables: Any, **named: Any) -> Any:
    if _is_followed(command := [path, *argv[1:]]):
        if may_hide_calls(command, is_shell_line=False):
            report(UNWATCHED)
        if given := _with_ours(variables[0] if variables else named.pop("env", None)):
            variables = (given,)
    return run(path, argv, *variables, **named)


def _run_line(run: Any, /, command: Any) -> Any:
    if _is_followed(command) and may_hide_calls(command, is_shell_line=True):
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
