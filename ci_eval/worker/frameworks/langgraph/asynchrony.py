"""Whether a graph must be run with `ainvoke`. Otherwise `invoke` is safer, since middleware may lack an async form."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ci_eval.worker.frameworks import class_names

_NOT_SYNC = (
    "No synchronous function provided",
    "Synchronous implementation of",
    "does not support sync invocation",
    "Cannot invoke a coroutine function synchronously",
)
_found_out: list[Any] = []


def needs_loop(graph: Any) -> bool:
    """Whether a node, a tool, a middleware or the checkpointer is async only."""
    parts = [getattr(node, "bound", None) for node in graph.nodes.values()]
    parts += [tool for part in parts for tool in getattr(part, "tools_by_name", {}).values()]
    wrappers = [getattr(part, name, None) for part in parts for name in ("func", "_wrap_tool_call")]
    return (
        type(graph.checkpointer).__name__.startswith("Async")
        or any(getattr(part, "func", True) is None for part in parts)
        or any(map(_is_async_only, _middleware_in(wrappers)))
        or any(needs_loop(part) for part in parts if "langgraph.Pregel" in class_names(part))
    )


def is_shown_by(error: Exception) -> bool:
    return any(text in str(error) for text in _NOT_SYNC)


def remember(graph: Any) -> None:
    _found_out.append(graph)


def is_known(graph: Any) -> bool:
    return any(graph is other for other in _found_out)


def _middleware_in(functions: list[Any]) -> Iterator[Any]:
    """create_agent keeps its middleware only in closures."""
    seen = set()
    while functions:
        function = functions.pop()
        if id(function) in seen or not callable(function):
            continue
        seen.add(id(function))
        if "langchain.AgentMiddleware" in class_names(owner := getattr(function, "__self__", None)):
            yield owner
        elif str(getattr(function, "__globals__", {}).get("__name__")).startswith(("langchain.", "langsmith.")):
            for cell in function.__closure__ or ():
                with suppress(ValueError):  # an empty cell
                    functions.append(cell.cell_contents)


def _is_async_only(middleware: Any) -> bool:
    own = {name for cls in type(middleware).__mro__ if cls.__name__ != "AgentMiddleware" for name in vars(cls)}
    return any(f"a{name}" in own and name not in own for name in ("wrap_model_call", "wrap_tool_call"))
