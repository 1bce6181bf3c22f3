"""Beginning to watch for one turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ci_eval.worker.attribution import Turn
from ci_eval.worker.clock import Clock
from ci_eval.worker.recorder import gap
from ci_eval.worker.watched.placing import placer
from ci_eval.worker.watched.runs import Names, Runs


def watch(turn: Turn, patterns: Sequence[str], entry_point: Any, *, is_in_users_process: bool) -> None:
    turn.runs = runs = Runs(Names(patterns), turn.sink)
    turn.sink = runs.observe
    try:
        runs.excuse(entry_point)
        if placer.watch(runs.names, is_in_users_process=is_in_users_process):
            turn.started, turn.began_late = Clock.now(), True
    except Exception as error:
        reason = f"ci-eval could not watch the agent's functions ({type(error).__name__}: {error}). Upgrade ci-eval."
        turn.sink(gap(reason, about=["calls"]))
