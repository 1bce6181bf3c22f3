"""A LangChain callback handler that reaches every run."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.frameworks import class_names
from ci_eval.worker.frameworks.langgraph.tools import all_tools
from ci_eval.worker.frameworks.watching import before, harmless, offer, report_outage
from ci_eval.worker.patching import after_import
from ci_eval.worker.recorder import is_recording, observe

# How often each tool has started.
started_tools: Counter[str] = Counter()
# By run: who makes each model request, and whether it is only how with_structured_output gets its answer.
_requests: dict[Any, tuple[str | None, bool]] = {}
# By run: each running tool, and the name of the agent that called it.
_tools: dict[Any, tuple[attribution.Origin, str | None]] = {}


def install_hooks() -> None:
    from langchain_core.callbacks.base import BaseCallbackHandler

    events = on_chat_model_start, on_llm_end, on_llm_error, on_chain_end, on_tool_start, on_tool_end, on_tool_error
    methods = {event.__name__: staticmethod(harmless(event)) for event in events}
    _register(type("Watcher", (BaseCallbackHandler,), {"run_inline": True, **methods})())
    after_import("langchain.agents.middleware.human_in_the_loop", _watch_decisions)


def on_each_run(report: Callable[[], None]) -> None:
    from langchain_core.callbacks.manager import AsyncCallbackManager, CallbackManager

    for manager in CallbackManager, AsyncCallbackManager:
        before(manager, "on_chain_start", lambda *arguments, **named: report())


def _register(handler: Any) -> None:
    from langchain_core.tracers.context import register_configure_hook

    # Not a real ContextVar, which a sub-agent on a plain thread would not inherit.
    variable: Any = SimpleNamespace(get=lambda: handler if is_recording() else None)
    register_configure_hook(variable, inheritable=True)


def _watch_decisions(module: Any) -> None:
    """A rejected call never starts, and its result looks like any tool's error."""

    def decided(*arguments: Any, **named: Any) -> None:
        given = [value for value in (*arguments, *named.values()) if isinstance(value, dict)]
        if any(value.get("type") in ("reject", "respond") for value in given):
            call = next(value for value in given if "args" in value)
            observe("denied", id=call["id"], name=call["name"])

    # Without either, the call still counts as failed.
    with suppress(AttributeError):
        if hasattr(module, "_answer_message"):
            before(module, "_answer_message", decided)
        else:
            before(module.HumanInTheLoopMiddleware, "_process_decision", decided)


@harmless
def report_runnable(names: set[str], *, were_reviewed: bool) -> None:
    observe("runnable", names=sorted(filter(tool_named, names)), is_sure=were_reviewed)


@functools.cache
def tool_named(name: str) -> Any:
    return next((tool for tool in all_tools() if vars(tool).get("name") == name), None)


@functools.cache
def _watch_handled_errors() -> None:
    """With `handle_tool_error`, a tool that is called with no id gives its error as plain text."""
    from langchain_core.tools import base

    def formatted(content: Any, artifact: Any, tool_call_id: Any, name: str, status: str) -> None:
        if status == "error" and tool_call_id is None:
            observe("failure", name=name)

    before(base, "_format_output", formatted)


def _agent_name(details: dict[str, Any]) -> str | None:
    return (details.get("metadata") or {}).get("lc_agent_name")


def _sub_agent(details: dict[str, Any]) -> str | None:
    # A sub-agent with no name inherits its caller's.
    name = _agent_name(details)
    return attribution.sub_agent(None if any(name == caller for _, caller in list(_tools.values())) else name)


def on_chat_model_start(serialized: Any, messages: Any, *, run_id: Any, **details: Any) -> None:
    is_extraction = bool((details.get("options") or {}).get("ls_structured_output_format"))
    _requests[run_id] = _sub_agent(details), is_extraction
    tools = (details.get("invocation_params") or {}).get("tools")
    if isinstance(tools, list) and not is_extraction and all(isinstance(tool, dict) for tool in tools):
        described = [tool.get("function", tool) for tool in tools]
        if all("name" in tool for tool in described):
            offer({tool["name"]: tool.get("parameters") or tool.get("input_schema") for tool in described})


def on_llm_end(response: Any, *, run_id: Any, **details: Any) -> None:
    agent, is_extraction = _requests.pop(run_id, (attribution.sub_agent(), False))
    for choices in response.generations:
        if message := choices and getattr(choices[0], "message", None):
            spent = {"type": "ai", "content": "", "usage_metadata": getattr(message, "usage_metadata", None)}
            observe("model", value=spent if is_extraction else message, agent=agent)


def on_llm_error(error: BaseException, *, run_id: Any, **details: Any) -> None:
    report_outage(error, _requests.pop(run_id, (attribution.sub_agent(), False))[0])


def on_chain_end(outputs: Any, **details: Any) -> None:
    # The last message says which call was only the structured answer.
    if isinstance(outputs, dict) and outputs.get("structured_response") is not None:
        for message in (outputs.get("messages") or [])[-1:]:
            if str(getattr(message, "content", "")).startswith("Returning structured response:"):
                observe("model", value=message, agent=attribution.sub_agent())


def on_tool_start(serialized: Any, input_str: str, *, run_id: Any, **details: Any) -> None:
    arguments = input_str if details.get("inputs") is None else details["inputs"]
    name, call_id = (serialized or {}).get("name") or details.get("name"), details.get("tool_call_id")
    started_tools[str(name)] += 1
    _watch_handled_errors()
    observe("start", key=str(run_id), id=call_id, name=name, arguments=arguments, agent=_sub_agent(details))
    # The tool's end may be reported from another context, so this origin is marked as over and never left.
    origin = attribution.inside(str(name))
    origin.__enter__()
    _tools[run_id] = origin, _agent_name(details)


def _finish(run_id: Any, kind: str, value: Any = None, **ending: bool) -> None:
    if run_id in _tools:
        _tools.pop(run_id)[0].is_over = True
    observe(kind, key=str(run_id), value=value, **ending)


def on_tool_end(output: Any, *, run_id: Any, **details: Any) -> None:
    artifact = getattr(output, "artifact", None)
    is_mcp_error = isinstance(artifact, dict) and artifact.get("isError") is True
    failed = is_mcp_error or getattr(output, "status", None) == "error"
    _finish(run_id, "end", getattr(output, "content", output), failed=failed)


def on_tool_error(error: BaseException, *, run_id: Any, **details: Any) -> None:
    if "langgraph.GraphInterrupt" in class_names(error):
        _finish(run_id, "pause")
    elif "langgraph.GraphBubbleUp" in class_names(error):  # a handoff
        _finish(run_id, "end")
    else:
        is_refused = type(error).__name__ == "ValidationError"
        _finish(run_id, "end", f"{type(error).__name__}: {error}", failed=True, ran=not is_refused)
