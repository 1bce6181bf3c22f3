"""Beginning to watch for one trial, and for one turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.clock import Clock
from ci_eval.worker.faking.fakes import Fakes
from ci_eval.worker.recorder import gap
from ci_eval.worker.refusal import Refused
from ci_eval.worker.watched import child_calls, probes, stubs
from ci_eval.worker.watched.placing import placer
from ci_eval.worker.watched.runs import Names, Runs, Tool, functions_of


def guard(fakes: Fakes, entry_point: Any, *, is_in_users_process: bool) -> None:
    """From now on, a function that has a fake's name is stopped, unless it is in `tools`."""
    for function in probes.at_import.ran:
        if name := next(filter(fakes.names.__contains__, probes.names_of(function)), None):
            raise Refused(
                f"{name} has a fake, but was called as the agent was imported ({function.place}). "
                "Call it in the turn, or remove the fake."
            )
    fakes.spared = functions_of(entry_point)
    placer.watch(Names(fakes.names), is_in_users_process=is_in_users_process)


def watch(
    turn: attribution.Turn,
    patterns: Sequence[str],
    tools: frozenset[Tool],
    entry_point: Any,
    *,
    is_in_users_process: bool,
) -> None:
    if len(attribution.active) == 1:
        child_calls.take_reports()  # They are those of a hook or a check.
    turn.runs = runs = Runs(Names(patterns), turn.sink, tools)
    turn.sink, probes.last_watched[:] = runs.observe, [runs.names]
    try:
        runs.excuse(entry_point)
        if tools:
            child_calls.follow_programs(True)
            child_calls.report_unwatched()
            for name, place in stubs.replaced(tools):
                reason = (
                    f"{place} has been replaced by a mock or a stub, whose calls are not seen. Use `fakes` instead."
                )
                turn.sink(gap(reason, about=["calls"], tool=name))
        if patterns and placer.watch(runs.names, is_in_users_process=is_in_users_process):
            turn.started, turn.began_late = Clock.now(), True
    except Exception as error:
        reason = f"ci-eval could not watch the agent's functions ({type(error).__name__}: {error}). Upgrade ci-eval."
        turn.sink(gap(reason, about=["calls"]))
