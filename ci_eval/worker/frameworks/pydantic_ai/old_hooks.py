"""Hooks for releases whose capabilities cannot watch a whole run. They will not change, so private names are safe."""

from __future__ import annotations

from contextvars import ContextVar
from importlib import import_module
from typing import Any

from ci_eval.worker.frameworks.pydantic_ai import reports, toolsets
from ci_eval.worker.frameworks.watching import before, harmless
from ci_eval.worker.patching import wrap

_running: ContextVar[Any] = ContextVar("ci_eval_pydantic_ai_call", default=None)


def install() -> None:
    node = import_module("pydantic_ai._agent_graph").ModelRequestNode
    before(node, "_append_response" if hasattr(node, "_append_response") else "_finish_handling", _responded)
    wrap(import_module("pydantic_ai.toolsets.combined").CombinedToolset, "call_tool", _call_tool)
    toolsets.wrap_output_functions(_call_output_function)


def _responded(*arguments: Any) -> None:
    context, response = arguments[-2:]
    reports.responded(context.deps, response, context.deps.tool_manager.tool_defs)


async def _call_tool(original: Any, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
    # Toolsets nest, and only the outermost has the name that the model used.
    call = id(ctx.messages), ctx.tool_call_id
    if _running.get() == call or tool.tool_def.kind == "output":
        return await original(toolset, name, tool_args, ctx, tool)
    token = _running.set(call)
    try:
        start = reports.started(ctx, name, ctx.tool_call_id, tool_args)
        return await reports.watched(start, original(toolset, name, tool_args, ctx, tool), tool_args)
    finally:
        _running.reset(token)


async def _call_output_function(original: Any, /, *arguments: Any, **named: Any) -> Any:
    return await reports.watched(_output_started(*arguments, **named), original(*arguments, **named))


@harmless
def _output_started(function_schema: Any, run_context: Any, args: Any, *rest: Any, **named: Any) -> Any:
    return reports.started(run_context, function_schema.function.__name__, run_context.tool_call_id, args)
