"""A capability that watches every run."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ci_eval.worker.frameworks.pydantic_ai import old_hooks, reports, toolsets
from ci_eval.worker.frameworks.watching import before, harmless
from ci_eval.worker.patching import wrap
from ci_eval.worker.recorder import is_recording, observe

_NAMELESS = "An output function with no name ran. Give pydantic-ai a plain function as the output type."


def install_hooks() -> None:
    from pydantic_ai import Agent, output

    before(Agent, "iter", _note_denials)
    toolsets.install()
    if "function_name" not in getattr(getattr(output, "OutputContext", None), "__dataclass_fields__", ()):
        return old_hooks.install()
    from pydantic_ai.capabilities import AbstractCapability

    watcher = type("Watch", (_Watcher, AbstractCapability), {})

    # A capability belongs to one run, and a tool may start another agent's. Every run begins in `iter`.
    def iterate(original: Any, /, *arguments: Any, **options: Any) -> Any:
        if is_recording():
            options["capabilities"] = [*(options.get("capabilities") or []), watcher()]
        return original(*arguments, **options)

    if "capabilities" not in inspect.signature(Agent.iter).parameters:
        raise TypeError("a run takes no capabilities")
    return wrap(Agent, "iter", iterate)


def on_each_run(report: Callable[[], None]) -> None:
    from pydantic_ai import Agent

    before(Agent, "iter", lambda *arguments, **named: report())


def _note_denials(*arguments: Any, **options: Any) -> None:
    approvals = getattr(options.get("deferred_tool_results"), "approvals", None) or {}
    denied = [
        call_id for call_id, answer in approvals.items() if answer is False or type(answer).__name__ == "ToolDenied"
    ]
    if denied:
        parts = [part for message in options.get("message_history") or [] for part in message.parts]
        names = {part.tool_call_id: part.tool_name for part in parts if part.part_kind == "tool-call"}
        for call_id in filter(names.__contains__, denied):
            observe("denied", id=call_id, name=names[call_id])


class _Watcher:
    async def after_model_request(self, ctx: Any, *, response: Any, **details: Any) -> Any:
        _responded(ctx, response, details)
        return response

    async def wrap_tool_execute(self, ctx: Any, *, args: Any, handler: Any, **details: Any) -> Any:
        return await reports.watched(_tool_started(ctx, details), handler(args), args)

    async def wrap_output_process(self, ctx: Any, *, output: Any, handler: Any, **details: Any) -> Any:
        return await reports.watched(_output_started(ctx, output, details), handler(output))


@harmless
def _responded(context: Any, response: Any, details: dict[str, Any]) -> None:
    reports.responded(context, response, details["request_context"].model_request_parameters.function_tools)


@harmless
def _tool_started(context: Any, details: dict[str, Any]) -> Any:
    call = details["call"]
    return reports.started(context, call.tool_name, call.tool_call_id, call.args)


@harmless
def _output_started(context: Any, output: Any, details: dict[str, Any]) -> Any:
    """An output function really runs, though the model knows it only as final_result."""
    about = details["output_context"]
    if not about.has_function:
        return None
    if not about.function_name:
        return observe("gap", about=["calls"], reason=_NAMELESS)
    call = about.tool_call
    return reports.started(context, about.function_name, call and call.tool_call_id, call.args if call else output)
