"""A mock or a stub that a test or a hook has put in a tool's place. Calls to it never reach the watched function."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Collection, Iterator
from types import FunctionType
from typing import Any

from ci_eval.worker.own_code import is_own
from ci_eval.worker.watched.calls import receiver_in
from ci_eval.worker.watched.runs import Tool
from ci_eval.worker.watched.values import is_own_class
from ci_eval.worker.watched.wrappers import closure_of, is_own_module


def replaced(tools: Collection[Tool]) -> Iterator[tuple[str, str]]:
    """Each name of such a tool, and the variable that holds the stub."""
    by_name = {name: tool for tool in tools for name in tool.names}
    for place, members in _namespaces(len(sys.modules)):
        for name in by_name.keys() & members.keys():
            if _is_stub(members.get(name), name):
                yield from ((each, f"{place}.{name}") for each in by_name[name].names)


@functools.lru_cache(1)
def _namespaces(_modules: int) -> list[tuple[str, Any]]:
    """Those of the user's modules, and of the classes and objects at the top of them."""
    found = []
    for name, module in list(sys.modules.items()):
        if is_own_module(module):
            found.append((name, vars(module)))
            for variable, value in list(vars(module).items()):
                kind = value if issubclass(type(value), type) else type(value)
                if is_own_class(kind) and kind.__dictoffset__:
                    found.append((f"{name}.{variable}", object.__getattribute__(value, "__dict__")))
    return found


def _is_stub(value: Any, name: str) -> bool:
    # With `autospec`, it is a function that holds the mock.
    if any(type(each).__module__ == "unittest.mock" for each in (value, inspect.getattr_static(value, "mock", None))):
        return True
    if type(value) is not FunctionType or receiver_in(code := value.__code__) or not is_own(code.co_filename):
        return False
    # One with the tool's name has a probe, and a wrapper passes its calls on.
    return name not in (code.co_name, *code.co_names) and not any(map(callable, closure_of(value).values()))
