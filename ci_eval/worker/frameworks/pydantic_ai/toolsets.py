"""Capabilities and wrappers around a tool may skip it, change its arguments or hide its error."""

from __future__ import annotations

from contextvars import ContextVar
from importlib import import_module
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.patching import wrap, wrap_everywhere

_way: ContextVar[Way | None] = ContextVar("ci_eval_pydantic_ai_way", default=None)


class Way:
    """What became of one call on its way to the tool. With no `arguments`, nothing stands between them."""

    def __init__(self, arguments: Any) -> None:
        self._validated = dict(arguments) if isinstance(arguments, dict) else None
        self._arrived: Any = None
        self.error: str | None = None

    def __enter__(self) -> None:
        self._token = _way.set(self)

    def __exit__(self, *error: object) -> None:
        _way.reset(self._token)

    def ending(self) -> dict[str, Any]:
        if self._validated is None or self._arrived is None:
            return {"ran": self._validated is None}
        return {"changed": {key: value for key, value in self._arrived.items() if self._differs(key, value)}}

    def _differs(self, key: str, value: Any) -> bool:
        before = (self._validated or {}).get(key, self)
        return before is not value and repr(before) != repr(value)


def arrive(arguments: Any) -> Way | None:
    if way := _way.get():
        way._arrived, way.error = dict(arguments), None
    return way


def install() -> None:
    from pydantic_ai.toolsets import AbstractToolset

    wrap_everywhere(AbstractToolset, {"call_tool": _call_tool})


def wrap_output_functions(wrapper: Any) -> None:
    """They are tools that no toolset runs."""
    output = import_module("pydantic_ai._output")
    name = "execute_output_function" if hasattr(output, "execute_output_function") else "execute_traced_output_function"
    wrap(output, name, wrapper)


async def _call_tool(original: Any, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
    passes_on = class_names(toolset) & {"pydantic_ai.WrapperToolset", "pydantic_ai.CombinedToolset"}
    # A few of its own wrappers, such as that which searches for tools, have a tool of their own.
    is_own = type(toolset).__module__.startswith("pydantic_ai.toolsets._") and tool.toolset is toolset
    way = None if passes_on and not is_own else arrive(tool_args)
    try:
        return await original(toolset, name, tool_args, ctx, tool)
    except Exception as error:
        if way:
            way.error = f"{type(error).__name__}: {error}"
        raise
