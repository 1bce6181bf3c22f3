"""The functions in `tools` that a framework calls itself, so that its model has no other way to run them."""

from __future__ import annotations

import gc
import inspect
import sys
from collections.abc import Collection, Iterator
from types import FunctionType
from typing import Any

from ci_eval.worker.watched.runs import Function, Tool
from ci_eval.worker.watched.wrappers import offered_name

# The class that holds a function, by its framework, and the attribute that has it or a list of them.
_HOLDERS = {
    "google.adk": {"LlmAgent": "tools", "FunctionTool": "func"},
    "strands": {"DecoratedFunctionTool": "_tool_func"},
    "crewai": {"Tool": "func", "BaseTool": "_run"},
    "smolagents": {"Tool": "forward"},
}


def held_names(tools: Collection[Tool]) -> list[str]:
    """A function inside a decorator is left out, since that may have it run somewhere else, as a task queue does.

    So is a name that any other tool has too, since a call shows only its name.
    """
    if not tools or sys.modules.keys().isdisjoint(_HOLDERS):
        return []
    held = set(_held())
    watched = {(name, tool.function) for tool in tools for name in tool.names}
    return sorted({name for name, _ in held & watched} - {name for name, _ in held - watched})


def _held() -> Iterator[tuple[str, Function]]:
    attributes: dict[int, str | None] = {}
    for holder in gc.get_objects():
        if id(kind := type(holder)) not in attributes:
            attributes[id(kind)] = next(_attributes_of(kind), None)
        if attribute := attributes[id(kind)]:
            value: Any = inspect.getattr_static(holder, attribute, None)
            for function in map(_unwrapped, value if type(value) is list else [value]):
                if type(function) is FunctionType:
                    name = function.__name__ if type(value) is list else offered_name(holder)
                    yield name or "", Function.of(function.__code__)


def _unwrapped(value: Any) -> Any:
    """Without what smolagents' own decorator puts around it."""
    value = value.__func__ if type(value) is staticmethod else value
    is_wrapper = type(value) is FunctionType and value.__globals__.get("__name__") == "smolagents.tools"
    return getattr(value, "__wrapped__", value) if is_wrapper else value


def _attributes_of(kind: type) -> Iterator[str]:
    for base in kind.__mro__:
        for package, classes in _HOLDERS.items():
            if base.__name__ in classes and f"{base.__module__}.".startswith(f"{package}."):
                yield classes[base.__name__]
