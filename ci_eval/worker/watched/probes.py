"""A probe is called as its function starts, and counts that run for the turn that made it, or stops it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import CodeType
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.faking import fakes
from ci_eval.worker.leftovers import tracking
from ci_eval.worker.recorder import between_turns, observe
from ci_eval.worker.refusal import Refused, RefusedAgain
from ci_eval.worker.watched import ANY_TOOL, child_calls
from ci_eval.worker.watched.runs import Function, Names, Runs, RunsInChild

# In a process that the agent has started.
in_child: list[RunsInChild] = []
# The name under which a function is a tool, where that is not its own.
other_names: dict[Function, str] = {}
probes: dict[Function, Probe] = {}
# By the latest turn that watched any.
last_watched: list[Names] = []
_monitored: dict[int, Probe] = {}
_tool_ids: list[int] = []


class _Import:
    """No trial has begun, so it is not yet known whose fakes apply, or what a framework calls each function."""

    def __init__(self) -> None:
        self.is_under_way = False
        # By any case.
        self.faked: frozenset[str] = frozenset()
        self.ran: set[Function] = set()


at_import = _Import()


def names_of(function: Function) -> tuple[str, ...]:
    return (function.name, other_names[function]) if function in other_names else (function.name,)


class Probe(list[bool]):
    """It is a list because the interpreter tests one for emptiness at no cost. An empty probe is off."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__

    def __init__(self, function: Function) -> None:
        self.function = function
        self.codes: list[CodeType] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """cloudpickle copies a function's constants, perhaps to a Python that lacks this package."""
        return tuple, ()

    def __call__(self) -> None:
        if at_import.is_under_way:
            at_import.ran.add(self.function)
        _stop_if_faked(self.function)
        if attribution.is_aside():
            return
        if wanting := [(runs, named) for runs in suspects() for named in self._under_each_name() if runs.wants(named)]:
            for runs, named in wanting:
                runs.add(named)
        elif self._is_late():
            self.switch(False)
            self._report_late()
        elif not self._is_wanted():
            self.switch(False)
            if self._is_wanted():  # A turn has just begun on another thread.
                self.switch(True)

    def _under_each_name(self) -> list[Function]:
        other = other_names.get(self.function)
        return [self.function, self.function._replace(name=other)] if other else [self.function]

    def _is_late(self) -> bool:
        """It runs between two turns of a worker, or after the last, as in an exit handler."""
        is_between = bool(between_turns and not attribution.active)
        return is_between and any(name in names for names in last_watched for name in names_of(self.function))

    def _report_late(self) -> None:
        names, by_name = names_of(self.function), Names(last_watched[0].patterns - {ANY_TOOL})
        if any(name in by_name for name in names):
            observe("called", names=names)
            return
        # A limit on all tools watches every function. The next turn counts it only if a tool on offer has its name.
        for function in self._under_each_name():
            Runs(by_name, between_turns[0], frozenset()).add(function)

    def _is_wanted(self) -> bool:
        counting = (turn.runs for turn in list(attribution.active) if turn.runs)
        is_counted = any(runs.wants(named) for runs in counting for named in self._under_each_name())
        return is_counted or fakes.is_faked_anywhere(*names_of(self.function))

    def switch(self, is_on: bool) -> None:
        self[:] = [True] if is_on else []
        if sys.version_info >= (3, 12):
            for code in self.codes:
                sys.monitoring.set_local_events(_tool_id(), code, sys.monitoring.events.PY_START if is_on else 0)


def note_run(function: Function) -> None:
    probes.setdefault(function, Probe(function))()


def _stop_if_faked(function: Function) -> None:
    names = names_of(function)
    if in_child:
        stop_in_child(names)
    elif at_import.is_under_way and function.name in at_import.faked:
        raise Refused(
            f"{function.name} has a fake, and was called as the agent was imported ({function.place}), so it was "
            "stopped. Call it in the turn. If it is no tool, rename it."
        )
    elif fakes.is_faked_anywhere(*names):
        for each in fakes.in_force():
            if (name := next(filter(each.names.__contains__, names), None)) and function not in each.spared:
                if each.failure:
                    raise RefusedAgain(each.failure)
                fakes.refuse(
                    f"{name} has a fake, and nothing stands in front of the function {function.name} "
                    f"({function.place}), so it was stopped. Name it in `tools`. If it is no tool, rename it."
                )


def stop_in_child(names: Sequence[str]) -> None:
    in_child[0].refresh()
    if name := next(filter(in_child[0].faked.__contains__, names), None):
        reason = (
            f"{name} has a fake, which cannot answer in a child process, so it was stopped. "
            "Fake the function that starts the process, and name that one in `tools`."
        )
        child_calls.report("stopped", reason=reason)
        raise Refused(reason)


def suspects() -> Sequence[Runs]:
    """A thread that does not say whom it works for may be serving any turn."""
    origin, turns = attribution.current(), list(attribution.active)
    if origin and origin.turn and origin.turn in turns and attribution.is_inherited():
        turns = [origin.turn]
    elif origin and origin.turn and origin.turn.is_abandoned and tracking.is_one_off():
        return []  # Its own turn has the gap.
    return [turn.runs for turn in turns if turn.runs] or in_child


def attach(code: CodeType) -> CodeType:
    """Gives the code to run in its place."""
    if id(code) in _monitored or _has_prologue(code):
        return code
    function = Function.of(code)
    probe = probes.setdefault(function, Probe(function))
    if sys.version_info >= (3, 12):
        probe.codes.append(code)
        _monitored[id(code)] = probe
    else:
        from ci_eval.worker.watched.prologue import with_prologue

        code = with_prologue(code, probe)
    probe.switch(True)
    return code


def _has_prologue(code: CodeType) -> bool:
    return any(isinstance(constant, Probe) for constant in code.co_consts)


def retire(function: Function) -> None:
    """It is redirected from now on, and the redirect notes the runs that no turn records."""
    if probe := probes.pop(function, None):
        probe.switch(False)


def _tool_id() -> int:
    if sys.version_info >= (3, 12) and not _tool_ids:
        # The others are kept for debuggers, coverage and profilers.
        number = 4 if sys.monitoring.get_tool(3) else 3
        sys.monitoring.use_tool_id(number, "ci-eval")
        sys.monitoring.register_callback(number, sys.monitoring.events.PY_START, _on_start)
        _tool_ids.append(number)
    return _tool_ids[0]


def _on_start(code: CodeType, offset: int) -> None:
    _monitored[id(code)]()
