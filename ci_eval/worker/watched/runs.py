"""How often each watched function has run in one turn."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from types import CodeType
from typing import Any, NamedTuple

from ci_eval.worker.frames import relative


class Function(NamedTuple):
    name: str
    file: str
    line: int

    @classmethod
    def of(cls, code: CodeType) -> Function:
        return cls(code.co_name, code.co_filename, code.co_firstlineno)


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

    def __init__(self, names: Names, sink: Callable[[dict[str, Any]], None]) -> None:
        self.names, self._sink = names, sink
        self._times: dict[Function, int] = {}
        self._reported: dict[Function, int] = {}
        # The names of the calls that a framework's hooks have seen start, and of those that have not ended.
        self._hooked: list[str] = []
        self._running: dict[str, str] = {}

    def excuse(self, entry_point: Any) -> None:
        """Our own call of the agent is no tool call, whatever its name."""
        for function in entry_point, inspect.unwrap(entry_point):
            if isinstance(code := getattr(function, "__code__", None), CodeType) and code.co_name in self.names:
                self._times[Function.of(code)] = -1

    def observe(self, observation: dict[str, Any]) -> None:
        """Passes it on."""
        if observation["kind"] == "start":
            self._hooked.append(observation["name"])
            self._running[observation["key"]] = observation["name"]
        elif observation["kind"] in ("end", "pause"):
            self._running.pop(observation["key"], None)
        self._sink(observation)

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
        for function in list(self._reported):
            if self._times[function] > 1 or function.name in self._hooked:
                self._report(function)

    def _report(self, function: Function) -> None:
        times, before = self._times[function], self._reported.get(function, 0)
        self._reported[function] = times
        where = {"name": function.name, "place": f"{relative(function.file)}:{function.line}"}
        counts = {"times": times - before, "is_cut": times >= self.most, "hooked": self._hooked.count(function.name)}
        self._sink({"kind": "ran", **where, **counts})


class RunsInChild(Runs):
    """A child process is not told when the turn ends, so it reports each run."""

    most = 50

    def _is_urgent(self, times: int) -> bool:
        return True
