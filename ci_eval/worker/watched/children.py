"""Watching in the processes that the agent starts.

A pool outlives the turn that made it, so its processes read what to watch from a file beside the tool log, before each
job.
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
    from collections.abc import Collection, Sequence
    from typing import Any

_ORDERS = ".watched"


class _State:
    is_installed = is_child = follows_forks = False
    turns = 0
    told: tuple[str | None, list[Any]] = None, []
    heard = ""


def install() -> None:
    """Before the agent is imported, since it may start a pool then."""
    if not _State.is_installed:
        _State.is_installed = True
        after_import("multiprocessing.context", _follow_jobs)


def tell(patterns: Sequence[str], faked: Collection[str], tools: Collection[Any], early: Collection[str] = ()) -> None:
    """As a turn begins. Before the import, `early` stands for the tools, which are not yet known."""
    install()
    if not _State.follows_forks and hasattr(os, "register_at_fork"):
        _State.follows_forks = True
        os.register_at_fork(after_in_child=become_child)
    log, orders = os.environ.get(LOG_VARIABLE), [patterns, sorted(faked), sorted(tools), sorted(early)]
    # A pool's counts start again with each turn.
    is_news = (log, orders) != _State.told or "multiprocessing" in sys.modules
    if log and is_news and (any(orders) or any(_State.told[1])):
        _State.turns, _State.told = _State.turns + 1, (log, orders)
        with open(log + _ORDERS, "w", encoding="utf-8") as file:
            json.dump([_State.turns, *orders], file)


def _follow_jobs(module: Any) -> None:
    def start(original: Any, /, *arguments: Any, **named: Any) -> Any:
        become_child()
        return original(*arguments, **named)

    def receive(original: Any, /, *arguments: Any, **named: Any) -> Any:
        if _State.is_child:
            listen()
        return original(*arguments, **named)

    wrap(module.process.BaseProcess, "_bootstrap", start)
    wrap(module.reduction.ForkingPickler, "loads", receive)


def become_child() -> None:
    _State.is_child, _State.heard = True, ""
    listen()


def listen() -> None:
    try:
        with open(os.environ[LOG_VARIABLE] + _ORDERS, encoding="utf-8") as file:
            text = file.read()
        if text == _State.heard:
            return
        _, patterns, faked, listed, early = json.loads(text)
    except (KeyError, OSError, ValueError):  # No turn has watched anything yet, or the next is just beginning.
        return
    from ci_eval.worker.watched import child_calls, placing, probes, runs

    _State.heard = text
    tools = frozenset(
        runs.Tool(runs.Function(*function), tuple(names), tuple(parameters), variable)
        for function, names, parameters, variable in listed
    )
    counts = runs.RunsInChild(runs.Names(patterns), lambda seen: append_to_log({LOG_KEY: seen}), tools)
    counts.faked, counts.refresh = frozenset(faked), listen
    probes.in_child[:] = [counts]
    probes.at_import.is_under_way, placing.placer.early = False, set(early)
    child_calls.follow_programs(bool(tools or early))
    placing.placer.watch(runs.Names([*patterns, *faked]), tools)
