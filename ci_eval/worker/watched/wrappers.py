"""The functions behind a decorator or a framework's tool, and the names under which they are offered."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FunctionType, MappingProxyType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any

from ci_eval.worker.own_code import is_own
from ci_eval.worker.watched.runs import Function

# The methods in which a tool that is a class does its work.
BODIES = "_run", "_arun", "forward", "run_async", "__call__"
# Where a tool keeps its function: an attribute, or a variable of a closure. Its other functions only guard it.
_HOLDERS = "func", "fn", "function", "coroutine", "_func", "_fn", "_async_fn", "_tool_func", "the_func"
_INVOKERS = "on_invoke_tool", "_invoke_tool_impl", "_on_invoke_tool_impl"
_DEEPEST = 8


def functions_behind(value: Any, depth: int = 0) -> list[FunctionType]:
    """The innermost, since an alias may lead past a decorator. No code of the value's own is run."""
    if depth > _DEEPEST or value is None or type(value) is WrapperDescriptorType:
        return []
    kind = type(value)
    if _is_method(value):
        return functions_behind(value.__func__, depth + 1)
    if issubclass(kind, functools.partial):
        return functions_behind(value.func, depth + 1)
    if kind is FunctionType and type(registry := vars(value).get("registry")) is MappingProxyType:  # singledispatch
        return list(dict.fromkeys(found for each in registry.values() for found in functions_behind(each, depth + 1)))
    if inner := functions_behind(_attribute(value, "__wrapped__"), depth + 1):
        return inner
    if kind is FunctionType and is_own(value.__code__.co_filename):
        return [value]
    if (issubclass(kind, type) or not callable(value)) and not offered_name(value):
        return []
    members = closure_of(value) if kind is FunctionType else {}
    held = (members.get(name, _attribute(value, name)) for name in (*_HOLDERS, *_INVOKERS, *BODIES))
    found = [function for each in held for function in functions_behind(each, depth + 1)]
    own = [function for function in dict.fromkeys(found) if is_own(function.__code__.co_filename)]
    return own or ([value] if kind is FunctionType else [])


def is_cached(value: Any) -> bool:
    """Most calls would then not reach the function, and one trial's fake would answer the next."""
    for _ in range(_DEEPEST):
        if _attribute(value, "cache_info") or _attribute(value, "cache_clear"):
            return True
        inner = (_attribute(value, name) for name in ("__wrapped__", *_HOLDERS))
        value = value.__func__ if _is_method(value) else next((each for each in inner if each is not None), None)
    return False


def offered_name(tool: Any) -> str | None:
    """That of a framework's tool, or of a class of them."""
    fields = _attribute(tool, "__pydantic_fields__") if issubclass(type(tool), type) else None
    default = fields["name"].default if isinstance(fields, dict) and "name" in fields else None
    described = _attribute(_attribute(tool, "_metadata"), "name")
    names = _attribute(tool, "name"), _attribute(tool, "_tool_name"), described, default
    name = next((name for name in names if type(name) is str and name), None)
    # CrewAI offers "Issue Refund" to the model as issue_refund.
    as_offered = name and getattr(sys.modules.get("crewai.utilities.string_utils"), "sanitize_tool_name", None)
    classes = (tool if issubclass(type(tool), type) else type(tool)).__mro__
    return as_offered(name) if as_offered and any(each.__module__.startswith("crewai.") for each in classes) else name


def other_names(objects: Iterable[Any]) -> dict[Function, str]:
    """The name of each function that is one tool under another name. One that serves several tools is none of them."""
    names: dict[Function, set[str]] = {}
    for name, holder in _named(objects):
        for function in functions_behind(holder):
            if is_own(function.__code__.co_filename):
                names.setdefault(Function.of(function.__code__), set()).add(name)
    return {function: min(each) for function, each in names.items() if len(each) == 1 and function.name not in each}


def _named(objects: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Frameworks' tools, and the entries of a table of functions at the top of one of the user's modules."""
    is_tool: dict[int, bool] = {}
    for found in objects:
        kind = type(found)
        if id(kind) not in is_tool:
            is_tool[id(kind)] = any(base.__name__.endswith("Tool") for base in kind.__mro__)
        if is_tool[id(kind)] and (name := offered_name(found)):
            yield name, found
        elif is_own_module(found):
            for name, table in list(vars(found).items()):
                if type(table) is dict and not name.startswith("__"):
                    entries = list(table.items())
                    yield from ((key, item) for key, item in entries if type(key) is str and callable(item))


def is_own_module(value: Any) -> bool:
    return type(value) is ModuleType and type(file := vars(value).get("__file__")) is str and is_own(file)


def _is_method(value: Any) -> bool:
    return issubclass(type(value), (MethodType, staticmethod, classmethod))


def _attribute(value: Any, name: str) -> Any:
    return inspect.getattr_static(value, name, None)


def closure_of(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    return found
