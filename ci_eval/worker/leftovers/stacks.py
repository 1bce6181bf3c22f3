"""Whose code a thread or task is running. A stack is a list of frames, outermost first."""

from __future__ import annotations

import gc
import os
from typing import Any

# Their background work sends telemetry or keeps a connection open, and calls no tool.
_HOUSEKEEPERS = """
    agents.tracing aiohttp.connector aiohttp.helpers braintrust ddtrace debugpy execnet fastmcp grpc langfuse langsmith
    logfire mcp mlflow newrelic opentelemetry posthog psycopg_pool pydevd pymongo pytest_timeout sentry_sdk tqdm uvicorn
    wandb watchdog weave websockets
"""
_PREFIXES = tuple(f"{name}." for name in _HOUSEKEEPERS.split())
_STANDARD = os.path.dirname(os.__file__)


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


def is_installed(frame: Any) -> bool:
    return any(folder in frame.f_code.co_filename for folder in ("site-packages", "dist-packages"))


def is_users(frame: Any) -> bool:
    is_standard = frame.f_code.co_filename.startswith((_STANDARD, "<frozen"))
    return not (is_standard or is_installed(frame) or module(frame).startswith("ci_eval."))


def is_housekeeper(module_name: object) -> bool:
    return f"{module_name}.".startswith(_PREFIXES)


def is_housekeeping(stack: list[Any]) -> bool:
    """A tracing decorator also puts its frame first, but the user's code or a framework's then follows."""
    packages = [module(frame) for frame in stack if is_installed(frame) and not module(frame).startswith("anyio")]
    runs_agent = any(name.startswith(("langchain", "langgraph", "pydantic_ai", "agents.run")) for name in packages)
    return bool(packages) and is_housekeeper(packages[0]) and not runs_agent and not any(map(is_users, stack))
