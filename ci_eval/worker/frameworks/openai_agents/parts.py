"""What can be learnt about an agent of the OpenAI Agents SDK before it runs."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.functions import annotation

_UNTYPED = None, Any, object, type(None)


def context_type(agent: Any) -> Any:
    """From `Agent[Context]`, or else from a function's `RunContextWrapper[Context]`, here or in a sub-agent."""
    for part in reachable(agent):
        for generic in _generics(part):
            names = {cls.__name__ for cls in getattr(typing.get_origin(generic), "__mro__", ())}
            kind = typing.get_args(generic)[0] if names & {"Agent", "RunContextWrapper"} else None
            if kind not in _UNTYPED and not isinstance(kind, (typing.TypeVar, typing.ForwardRef)):
                return kind
    return None


def _generics(part: Any) -> list[Any]:
    if "agents.Agent" in class_names(part):
        return [getattr(part, "__orig_class__", None), *getattr(part, "__orig_bases__", ())]
    return [annotation(part, next(iter(inspect.signature(part).parameters.values()), None))]


def reachable(agent: Any) -> Iterator[Any]:
    """The agents and the user's functions, nearest first. The SDK keeps most of them only in closures."""
    queue, seen = [agent], {}
    for part in queue:
        if id(part) in seen:
            continue
        seen[id(part)] = part
        if "agents.Agent" in class_names(part):
            yield part
            queue += [*part.tools, part.instructions, *part.handoffs]
        elif isinstance(part, functools.partial):
            queue += [part.func, *part.args]
        elif not (inspect.isfunction(part) or inspect.ismethod(part)):
            if type(part).__module__.startswith("agents."):
                inner = "on_invoke_tool", "on_invoke_handoff", "_invoke_tool_impl", "_agent_instance"
                queue += [getattr(part, name, None) for name in inner]
        elif part.__globals__.get("__name__", "").startswith("agents."):  # type: ignore[union-attr]
            for cell in part.__closure__ or ():
                with suppress(ValueError):  # an empty cell
                    queue.append(cell.cell_contents)
        else:
            yield part
