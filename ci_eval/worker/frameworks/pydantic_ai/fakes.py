"""Fakes for pydantic-ai. A faked call passes only through the toolsets that route it or ask for approval."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from pydantic_ai import exceptions, messages
from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset

from ci_eval.worker.faking import fakes
from ci_eval.worker.frameworks.pydantic_ai import toolsets
from ci_eval.worker.patching import wrap, wrap_everywhere

_ROUTERS = (
    "approval_required",
    "combined",
    "prefixed",
    "renamed",
    "wrapper",
    "_capability_owned",
    "_deferred_wrapper",
    "_dynamic",
)
# These also have tools of their own.
_MIXED = "_deferred_capability_loader", "_definition_gate", "_tool_search"


class _Hop(NamedTuple):
    """A call on its way through one toolset."""

    call: tuple[int, Any]
    name: str
    is_routing: bool
    # The name that the model used, and the fake for that name.
    first_name: str
    answer: Callable[[Any], Any] | None


_hop: ContextVar[_Hop | None] = ContextVar("ci_eval_pydantic_ai_hop", default=None)


def install() -> None:
    wrap_everywhere(AbstractToolset, {"call_tool": _call_tool})
    wrap(Model, "prepare_request", _prepare_request)
    toolsets.wrap_output_functions(_call_output_function)


async def _call_tool(original: Any, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
    if not fakes.in_force() or tool.tool_def.kind == "output":
        return await original(toolset, name, tool_args, ctx, tool)
    call, last = (id(ctx.messages), ctx.tool_call_id), _hop.get()
    if last and last.call == call and (last.is_routing or last.name == name):
        first_name, answer = last.first_name, last.answer
        if not answer:
            fakes.rule_out_slip(first_name, name)
    else:
        first_name, answer = name, fakes.for_call(name)
    home = original.__module__.partition("pydantic_ai.toolsets.")[2]
    is_routing = home in _ROUTERS or (home in _MIXED and tool.toolset is not toolset)
    if answer and not is_routing:
        toolsets.arrive(tool_args)
        try:
            return answer(_as_asked(ctx, first_name, tool_args))
        except fakes.Raised as error:
            raise _error_result(str(error), first_name, ctx) from None
    token = _hop.set(_Hop(call, name, is_routing, first_name, answer))
    try:
        return await original(toolset, name, tool_args, ctx, tool)
    finally:
        _hop.reset(token)


def _as_asked(ctx: Any, name: str, validated: Any) -> Any:
    """The arguments as the model wrote them and checks see them. Validation adds defaults, and may nest them."""
    if not getattr(ctx, "tool_call_approved", False):  # An approval may come with other arguments.
        for message in reversed(ctx.messages):
            for part in message.parts:
                if part.part_kind == "tool-call" and (part.tool_call_id, part.tool_name) == (ctx.tool_call_id, name):
                    return part.args_as_dict()
    return validated


def _error_result(text: str, name: str, ctx: Any) -> Exception:
    """Not ModelRetry, which ends the run when it comes twice."""
    if hasattr(exceptions, "ToolFailed"):
        return exceptions.ToolFailed(text)
    return exceptions.ToolRetryError(messages.RetryPromptPart(text, tool_name=name, tool_call_id=ctx.tool_call_id))


async def _call_output_function(original: Any, function_schema: Any, /, *arguments: Any, **named: Any) -> Any:
    context = named.get("run_context") or arguments[0]
    names = getattr(function_schema.function, "__name__", None), context.tool_name
    answer = fakes.for_call(*filter(None, names)) if any(names) else None
    if answer is None:
        return await original(function_schema, *arguments, **named)

    async def call(validated: Any, ctx: Any) -> Any:
        try:
            return answer(_as_asked(ctx, ctx.tool_name, validated))
        except fakes.Raised as error:
            raise exceptions.ModelRetry(str(error)) from None

    stand_in = copy.copy(function_schema)
    vars(stand_in)["call"] = call
    return await original(stand_in, *arguments, **named)


def _prepare_request(original: Any, /, *arguments: Any, **named: Any) -> Any:
    settings, request = original(*arguments, **named)
    if fakes.in_force():
        fakes.note_tools(tool.name for tool in request.function_tools)
        external = [tool.name for tool in request.function_tools if tool.kind == "external"]
        fakes.rule_out(external, "an external tool, which pydantic-ai does not run")
        for tool in request.native_tools if hasattr(request, "native_tools") else request.builtin_tools:
            fakes.rule_out([tool.kind], "run by the provider")
            if tool.kind == "mcp_server":
                fakes.rule_out_server(tool.allowed_tools)
    return settings, request
