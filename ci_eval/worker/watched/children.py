"""Watching in the processes that the agent forks, or starts with multiprocessing.

A pool outlives the turn that made it, so its processes read the names from a file beside the tool log, before each job.
"""

from __future__ import annotations

import json
import os
import sys

from ci_eval.worker.patching import after_import, wrap
from ci_eval.worker.recorder import LOG_VARIABLE, append_to_log
from ci_eval.worker.watched import LOG_KEY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_SUFFIX = ".watched"


class _State:
    is_installed = is_child = follows_forks = False
    turns = 0
    told: tuple[str | None, Sequence[str]] = None, ()
    heard = ""


def install() -> None:
    """Before the agent is imported, since it may start a pool then."""
    if not _State.is_installed:
        _State.is_installed = True
        after_import("multiprocessing.context", _follow_jobs)


def tell(patterns: Sequence[str]) -> None:
    """As a turn begins."""
    install()
    if not _State.follows_forks and hasattr(os, "register_at_fork"):
        _State.follows_forks = True
        os.register_at_fork(after_in_child=_become_child)
    log = os.environ.get(LOG_VARIABLE)
    # A pool's counts start again with each turn.
    is_news = (log, patterns) != _State.told or "multiprocessing" in sys.modules
    if log and is_news and (patterns or _State.told[1]):
        _State.turns, _State.told = _State.turns + 1, (log, patterns)
        with open(log + _SUFFIX, "w", encoding="utf-8") as file:
            json.dump([_State.turns, patterns], file)


def _follow_jobs(module: Any) -> None:
    def start(original: Any, /, *arguments: Any, **named: Any) -> Any:
        _become_child()
        return original(*arguments, **named)

    def receive(original: Any, /, *arguments: Any, **named: Any) -> Any:
        if _State.is_child:
            _listen()
        return original(*arguments, **named)

    wrap(module.process.BaseProcess, "_bootstrap", start)
    wrap(module.reduction.ForkingPickler, "loads", receive)


def _become_child() -> None:
    _State.is_child, _State.heard = True, ""
    _listen()


def _listen() -> None:
    try:
        with open(os.environ[LOG_VARIABLE] + _SUFFIX, encoding="utf-8") as file:
            text = file.read()
        patterns = json.loads(text)[1]
    except (KeyError, OSError, ValueError):  # No turn has watched anything yet, or the next is just beginning.
        return
    if text != _State.heard:
        from ci_eval.worker.watched import placing, probes, runs

        _State.heard, names = text, runs.Names(patterns)
        probes.in_child[:] = [runs.RunsInChild(names, lambda seen: append_to_log({LOG_KEY: seen}))]
        placing.placer.watch(names)
