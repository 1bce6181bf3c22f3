"""Whose code a thread or task is running. A stack is a list of frames, outermost first."""

from __future__ import annotations

import gc
import sys
from typing import Any

from ci_eval.worker import own_code

# Their background work sends telemetry, keeps a connection open or serves requests that somebody waits for.
_HOUSEKEEPERS = """
    agentops agents.mcp agents.tracing aiohttp.connector aiohttp.helpers aiosqlite azure.monitor braintrust ddtrace
    debugpy execnet fastmcp grpc langchain_mcp_adapters langfuse langsmith logfire loguru mcp mcpadapt mlflow newrelic
    opentelemetry opik playwright posthog psycopg_pool pydevd pymongo pytest_timeout segment sentry_sdk
    strands.tools.mcp tqdm uvicorn wandb watchdog weave websockets
"""
_PREFIXES = tuple(f"{name}." for name in _HOUSEKEEPERS.split())


def of_work(work: Any) -> list[Any]:
    return of_task(work) if is_task(work) else of_thread(sys._current_frames().get(work.ident or 0))


def is_task(work: Any) -> bool:
    return hasattr(work, "get_coro")


def of_thread(frame: Any) -> list[Any]:
    stack = []
    while frame:
        stack.append(frame)
        frame = frame.f_back
    return stack[::-1]


def of_task(task: Any) -> list[Any]:
    stack, step = [], task.get_coro()
    while step is not None:
        kind = next((kind for kind in ("cr", "ag", "gi") if hasattr(step, f"{kind}_frame")), None)
        if kind is None:
            # One step of an async generator does not otherwise show its generator.
            step = next((inner for inner in gc.get_referents(step) if hasattr(inner, "ag_frame")), None)
        elif frame := getattr(step, f"{kind}_frame"):
            stack.append(frame)
            step = getattr(step, "gi_yieldfrom" if kind == "gi" else f"{kind}_await")
        else:
            break
    return stack


def module(frame: Any) -> str:
    return str(frame.f_globals.get("__name__"))


def name(frame: Any) -> str:
    return f"{module(frame)}.{frame.f_code.co_name}"


def is_users(frame: Any) -> bool:
    return own_code.is_own(frame.f_code.co_filename)


def is_housekeeper(module_name: object) -> bool:
    return f"{module_name}.".startswith(_PREFIXES)


def is_housekeeping(stack: list[Any]) -> bool:
    """A tracing decorator also puts its frame first, but the user's code or a framework's then follows."""
    libraries = _libraries(stack)
    runs_agent = any(
        each.startswith(("langchain_core", "langgraph", "pydantic_ai", "agents.run")) for each in libraries
    )
    return bool(libraries) and is_housekeeper(libraries[0]) and not runs_agent and not any(map(is_users, stack))


def is_called_by_housekeeper(stack: list[Any]) -> bool:
    """Whether the running code is a housekeeper's doing, whoever called that."""
    last_of_user = max((place for place, frame in enumerate(stack) if is_users(frame)), default=-1)
    libraries = _libraries(stack[last_of_user + 1 :])
    return bool(libraries) and is_housekeeper(libraries[-1])


def _libraries(stack: list[Any]) -> list[str]:
    installed = (module(frame) for frame in stack if own_code.is_installed(frame.f_code.co_filename))
    return [each for each in installed if not each.startswith(("anyio", "ci_eval"))]
