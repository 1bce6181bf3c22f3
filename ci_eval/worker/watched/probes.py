"""A probe is called as its function starts, and counts that run for the turn that made it."""

from __future__ import annotations

import sys
from types import CodeType
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.leftovers import tracking
from ci_eval.worker.watched.runs import Function, Runs

# In a process that the agent has started.
in_child: list[Runs] = []
probes: dict[Function, Probe] = {}
_monitored: dict[int, Probe] = {}
_tool_ids: list[int] = []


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
        if attribution.is_aside():
            return
        if wanting := [runs for runs in _suspects() if runs.wants(self.function)]:
            for runs in wanting:
                runs.add(self.function)
        elif not self._is_wanted():
            self.switch(False)
            if self._is_wanted():  # A turn has just begun on another thread.
                self.switch(True)

    def _is_wanted(self) -> bool:
        return any(turn.runs and turn.runs.wants(self.function) for turn in list(attribution.active))

    def switch(self, is_on: bool) -> None:
        self[:] = [True] if is_on else []
        if sys.version_info >= (3, 12):
            for code in self.codes:
                sys.monitoring.set_local_events(_tool_id(), code, sys.monitoring.events.PY_START if is_on else 0)


def _suspects() -> list[Runs]:
    """A thread that does not say whom it works for may be serving any turn."""
    origin, turns = attribution.current(), list(attribution.active)
    if origin and origin.turn and origin.turn in turns and attribution.is_inherited():
        turns = [origin.turn]
    elif origin and origin.turn and origin.turn.is_abandoned and tracking.is_one_off():
        return []  # Its own turn has the gap.
    return [turn.runs for turn in turns if turn.runs] or in_child


def attach(code: CodeType) -> CodeType:
    """Gives the code to run in its place."""
    if id(code) in _monitored or any(isinstance(constant, Probe) for constant in code.co_consts):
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
