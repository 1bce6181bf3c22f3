"""pydantic-ai agents, and a capability that watches every run."""

from __future__ import annotations

import functools
import itertools
import json
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.recorder import is_recording, observe

_keys = itertools.count()


def is_agent(target: Any) -> bool:
    return "pydantic_ai.AbstractAgent" in class_names(target)


async def _watched(name: str, call: Any, arguments: Any, work: Any) -> Any:
    key = f"pydantic-ai {next(_keys)}"
    observe("start", key=key, id=call and call.tool_call_id, name=name, arguments=arguments)
    try:
        result = await work
    except Exception as error:
        paused = class_names(error) & {"pydantic_ai.ApprovalRequired", "pydantic_ai.CallDeferred"}
        observe("pause" if paused else "end", key=key, value=f"{type(error).__name__}: {error}", failed=True)
        raise
    observe("end", key=key, value=result, failed=False)
    return result


def install_hooks() -> None:
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import AbstractCapability

    class Watch(AbstractCapability[Any]):
        async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
            observe("model", value=response)
            return response

        async def wrap_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
            return await _watched(call.tool_name, call, call.args, handler(args))

        async def wrap_output_process(self, ctx: Any, *, output_context: Any, output: Any, handler: Any) -> Any:
            # An output function really runs, though the model knows it only as final_result.
            if not output_context.has_function:
                return await handler(output)
            call = output_context.tool_call
            if not output_context.function_name:
                observe("gap")
                return await handler(output)
            return await _watched(output_context.function_name, call, call.args if call else output, handler(output))

    # A capability belongs to one run, and a tool may start another agent's. Every run begins in `iter`.
    original = Agent.iter

    @functools.wraps(original)
    def iterate(self: Any, *arguments: Any, **options: Any) -> Any:
        if is_recording():
            options["capabilities"] = [*(options.get("capabilities") or []), Watch()]
        return original(self, *arguments, **options)

    Agent.iter = iterate  # type: ignore[method-assign]


class Conversation:
    def __init__(self, agent: Any, wait: Any, session_id: str, context: Any) -> None:
        self.agent, self.wait = agent, wait
        self.last: Any = None
        self.deps = context
        kind = agent.deps_type
        if isinstance(context, dict) and (hasattr(kind, "__dataclass_fields__") or hasattr(kind, "model_fields")):
            self.deps = kind(**context)

    def send(self, input: Any) -> Any:
        prompt: str | None = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
        options = {"deps": self.deps, "message_history": self.last.all_messages() if self.last else None}
        if self.last and (waiting := getattr(self.last.output, "approvals", None)):
            from pydantic_ai import DeferredToolResults

            approvals: Any = {call.tool_call_id: input is True for call in waiting}
            options["deferred_tool_results"] = DeferredToolResults(approvals=approvals)
            prompt = None if isinstance(input, bool) else prompt
        self.last = self.wait(self.agent.run(prompt, **options))
        if "deferred_tool_results" not in options:
            return self.last
        # The new messages start with results, so the response that asked for them goes first.
        messages = self.last.all_messages()[-len(self.last.new_messages()) - 1 :]
        return {"output": self.last.output, "messages": messages}
