"""How often each watched function has run in one turn."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from itertools import product
from types import CodeType
from typing import Any, NamedTuple

from ci_eval.worker import attribution
from ci_eval.worker.frames import relative
from ci_eval.worker.recorder import gap
from ci_eval.worker.watched import child_calls

_SHARED = "A process called a tool while several trials ran, so whose is not known. Run one at a time."
_UNWATCHED = (
    "The agent started a program that may be a Python whose calls are not seen. Start it without -I, -E or -S, and "
    "keep the old value of PYTHONPATH in any new one."
)


class Function(NamedTuple):
    name: str
    file: str
    line: int

    @classmethod
    def of(cls, code: CodeType) -> Function:
        return cls(code.co_name, code.co_filename, code.co_firstlineno)

    @property
    def place(self) -> str:
        return f"{relative(self.file)}:{self.line}"


class Tool(NamedTuple):
    """A function in `tools`."""

    function: Function
    # Its name in the record, and perhaps one more.
    names: tuple[str, ...]
    parameters: tuple[str, ...] = ()
    # The functions that one factory has made share their code, so such a one is known by its variable in a module.
    variable: str | None = None


def functions_of(entry_point: Any) -> set[Function]:
    codes = (getattr(function, "__code__", None) for function in (entry_point, inspect.unwrap(entry_point)))
    return {Function.of(code) for code in codes if isinstance(code, CodeType)}


class Names:
    """Names and globs."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = frozenset(patterns)
        self._globs = [pattern for pattern in self.patterns if not pattern.isidentifier()]

    def __contains__(self, name: str) -> bool:
        is_special = name.startswith(("<", "__"))
        return name in self.patterns or (not is_special and any(fnmatchcase(name, glob) for glob in self._globs))


class Runs:
    # A function that runs this often is no longer counted, so that a busy helper costs no time.
    most = 1000

    def __init__(self, names: Names, sink: Callable[[dict[str, Any]], None], tools: frozenset[Tool]) -> None:
        self.names, self._sink, self.tools = names, sink, tools
        self._times: dict[Function, int] = {}
        self._reported: dict[Function, int] = {}
        # The names of the calls that a framework's hooks have seen start, and of those that have not ended.
        self._hooked: list[str] = []
        self._running: dict[str, str] = {}

    def excuse(self, entry_point: Any) -> None:
        """Our own call of the agent is no tool call, whatever its name."""
        self._times.update({function: -1 for function in functions_of(entry_point) if function.name in self.names})

    def observe(self, observation: dict[str, Any]) -> None:
        """Passes it on, after what child processes did before it."""
        if self.tools:
            self._hear_children()
        if observation["kind"] == "start":
            self._hooked.append(observation["name"])
            self._running[observation["key"]] = observation["name"]
        elif observation["kind"] in ("end", "pause"):
            self._running.pop(observation["key"], None)
        self._sink(observation)

    def _hear_children(self) -> None:
        for report in child_calls.take_reports():
            turns = list(attribution.active)
            sinks = [turn.runs._sink for turn in turns if turn.runs] or [self._sink]
            if report["kind"] == child_calls.UNWATCHED:
                for sink, name in product(sinks, sorted({name for tool in self.tools for name in tool.names})):
                    sink(gap(_UNWATCHED, about=["calls"], tool=name))
            elif len(turns) <= 1 or report["kind"] == "stopped":
                for sink in sinks:
                    sink(report)
            else:
                for turn in turns:
                    turn.sink(gap(_SHARED, about=["calls"]))

    def wants(self, function: Function) -> bool:
        times = self._times.get(function)
        return function.name in self.names if times is None else times < self.most

    def add(self, function: Function) -> None:
        # Within a call that hooks see, it is that call, however often a decorator tries it.
        if function.name in list(self._running.values()):
            return
        times = self._times[function] = self._times.get(function, 0) + 1
        if self._is_urgent(times):
            self._report(function)

    def _is_urgent(self, times: int) -> bool:
        """So that a crash cannot hide it."""
        return times == 1

    def finish(self) -> None:
        self._hear_children()
        if self.tools and len(attribution.active) <= 1:
            child_calls.follow_programs(False)
        for function in list(self._reported):
            if self._times[function] > 1 or function.name in self._hooked:
                self._report(function)

    def _report(self, function: Function) -> None:
        times, before = self._times[function], self._reported.get(function, 0)
        self._reported[function] = times
        where = {"name": function.name, "place": function.place}
        counts = {"times": times - before, "is_cut": times >= self.most, "hooked": self._hooked.count(function.name)}
        self._sink({"kind": "ran", **where, **counts})


class RunsInChild(Runs):
    """A child process is not told when the turn ends, so it reports each run."""

    most = 50
    faked: frozenset[str] = frozenset()
    # Reads what to watch again, since a program may outlive the turn that started it.
    refresh: Callable[[], None]

    def _is_urgent(self, times: int) -> bool:
        return True
