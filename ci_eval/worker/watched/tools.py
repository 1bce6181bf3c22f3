"""From what `tools` names to the functions that it means."""

from __future__ import annotations

import gc
import inspect
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import singledispatchmethod
from types import FunctionType, ModuleType
from typing import Any

from ci_eval.worker.finding import find, find_module
from ci_eval.worker.refusal import NoTool, Refused
from ci_eval.worker.watched import child_calls, children
from ci_eval.worker.watched.placing import placer
from ci_eval.worker.watched.probes import at_import
from ci_eval.worker.watched.runs import Function, Tool
from ci_eval.worker.watched.values import is_own_class
from ci_eval.worker.watched.wrappers import BODIES, functions_behind, is_cached, offered_name, other_names


@contextmanager
def importing(entries: Sequence[str], faked: Sequence[str]) -> Iterator[None]:
    """The agent comes first, since it may prepare its tools' import. Meanwhile, what any case fakes is stopped."""
    sources = (entry.rpartition(":")[0] or entry for entry in entries)
    placer.early = {re.split(r"[./\\]", source.removesuffix(".py"))[-1] for source in sources}
    at_import.is_under_way, at_import.faked = True, frozenset(faked)
    children.tell((), faked, (), placer.early)
    child_calls.follow_programs(bool(entries))
    try:
        yield
    finally:
        at_import.is_under_way = False
        child_calls.follow_programs(False)


def watch_tools(entries: Sequence[Any], agent: Any, folder: str = "") -> frozenset[Tool]:
    """An entry is a name as in a manifest, or the module, class or function itself."""
    located = []
    for place, entry in enumerate(entries):
        try:
            located.append(_locate(entry, folder or os.getcwd()))
        except (Exception, SystemExit) as error:
            raise NoTool(place, entry, error) from None
    search = _Search(agent)
    found: dict[FunctionType, Tool] = {}
    for place, (owner, name, value) in enumerate(located):
        try:
            found = {**dict(search.tools_of(owner, name, value)), **found}
        except Refused as error:
            raise NoTool(place, entries[place], error) from None
    return placer.redirect(found)


def _locate(entry: Any, folder: str) -> tuple[Any, str, Any]:
    """What holds it, its name there, and the object."""
    if not isinstance(entry, str):
        return getattr(entry, "__self__", None), getattr(entry, "__name__", ""), entry
    source, _, path = entry.rpartition(":")
    if not source or entry.endswith(".py"):
        return None, "", find_module(entry, folder)
    before, _, name = path.rpartition(".")
    return find(f"{source}:{before}", folder) if before else None, name, find(entry, folder)


class _Search:
    def __init__(self, agent: Any) -> None:
        gc.unfreeze()  # Frozen objects are not listed.
        objects = gc.get_objects()
        self._other_names = other_names(objects)
        self._by_name: dict[str, list[FunctionType]] = {}
        for found in objects:
            if type(found) is FunctionType:
                self._by_name.setdefault(found.__code__.co_name, []).append(found)
        # Our own call of the agent is no tool call.
        self._agent = self._behind(None, getattr(agent, "__name__", ""), agent) if inspect.isroutine(agent) else []

    def tools_of(self, owner: Any, name: str, value: Any) -> list[tuple[FunctionType, Tool]]:
        if isinstance(value, ModuleType):
            found, lack = list(self._in_module(value)), "it defines no public function."
        elif isinstance(value, type) and not functions_behind(value):
            found, lack = list(self._in_class(value)), "it has no public method."
        elif is_cached(value):
            raise Refused("it is cached, so most calls would not reach it. Name a function that it calls.")
        else:
            found, lack = list(self._tools(owner, name, value)), "no function written in Python stands behind it."
        if not found:
            raise Refused("it is the agent itself." if set(functions_behind(value)) & set(self._agent) else lack)
        return found

    def _in_module(self, module: ModuleType) -> Iterator[tuple[FunctionType, Tool]]:
        """What it has imported is left out, unless that is from its own package or it is in `__all__`."""
        members = [(name, value) for name, value in vars(module).items() if not name.startswith("_")]
        exported, seen = vars(module).get("__all__", ()), set()
        # A function's own name comes before any other that the module gives it.
        for name, value in sorted(members, key=lambda member: member[0] not in self._by_name):
            if issubclass(type(value), (type, ModuleType)) or is_cached(value):
                continue
            for function, tool in self._tools(None, name, value):
                is_defined_here = f"{function.__globals__.get('__name__')}.".startswith(f"{module.__name__}.")
                if (is_defined_here or name in exported) and function not in seen:
                    seen.add(function)
                    yield function, tool

    def _in_class(self, owner: type) -> Iterator[tuple[FunctionType, Tool]]:
        for home in owner.__mro__:
            for name, value in vars(home).items() if home is owner or is_own_class(home) else ():
                if not name.startswith("_") and not is_cached(value):
                    yield from self._tools(home, name, value)

    def _tools(self, owner: Any, name: str, value: Any) -> Iterator[tuple[FunctionType, Tool]]:
        for function in self._behind(owner, name, value):
            place = Function.of(function.__code__)
            offered = offered_name(value) or self._other_names.get(place)
            if place.name in BODIES:
                names = [offered or offered_name(owner) or name or place.name]
            elif inspect.isroutine(value) or not place.name.isidentifier():
                names = [name, offered or place.name]
            else:
                names = [place.name, offered or place.name]
            names = [each for each in dict.fromkeys(names) if each and each not in ("<lambda>", "_")]
            if names and function not in self._agent:
                variable = name if "<locals>" in function.__qualname__ else None
                yield function, Tool(place, tuple(names), _parameters(function), variable)

    def _behind(self, owner: Any, name: str, value: Any) -> list[FunctionType]:
        """Where a decorator hides the function, it is the one that was defined under this name."""
        declared = inspect.getattr_static(owner, name, None)
        found = functions_behind(declared.dispatcher if type(declared) is singledispatchmethod else value)
        if any(function.__code__.co_name == name for function in found):
            return found
        return [each for each in self._by_name.get(name, ()) if _was_defined_as(each, owner, name, value)] or found


def _parameters(function: FunctionType) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _was_defined_as(function: FunctionType, owner: Any, name: str, value: Any) -> bool:
    if owner is None or isinstance(owner, ModuleType):
        return function.__qualname__ == name and function.__globals__.get(name) is value
    classes = (owner if isinstance(owner, type) else type(owner)).__mro__
    home = next((each for each in classes if name in vars(each)), object)
    return (function.__module__, function.__qualname__) == (home.__module__, f"{home.__qualname__}.{name}")
