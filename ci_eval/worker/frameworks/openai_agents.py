"""Agents of the OpenAI Agents SDK, and run hooks that reach every run."""

from __future__ import annotations

import functools
import json
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.recorder import is_recording, observe
from ci_eval.worker.serialise import convert, tokens


def is_agent(target: Any) -> bool:
    return "agents.Agent" in class_names(target)


def _on_llm_end(context: Any, agent: Any, response: Any) -> None:
    observe("model", value={"object": "response", "output": response.output, "usage": tokens(response.usage)})


def _key(context: Any, tool: Any) -> str:
    return f"{getattr(context, 'tool_call_id', None)} {tool.name}"


def _on_tool_start(context: Any, agent: Any, tool: Any) -> None:
    # Only function tools have an id here. The others are known from the model's response.
    if call_id := getattr(context, "tool_call_id", None):
        observe("start", key=_key(context, tool), id=call_id, name=tool.name, arguments=context.tool_arguments)


def _on_tool_end(context: Any, agent: Any, tool: Any, result: Any) -> None:
    failed = isinstance(result, str) and result.startswith("An error occurred while running the tool.")
    observe("end", key=_key(context, tool), value=result, failed=failed)


_WATCHERS: dict[str, Any] = {"on_llm_end": _on_llm_end, "on_tool_start": _on_tool_start, "on_tool_end": _on_tool_end}


def install_hooks() -> None:
    from agents.lifecycle import RunHooksBase
    from agents.run import AgentRunner

    def hook(name: str, theirs: Any) -> Any:
        async def both(*arguments: Any, **named: Any) -> None:
            if name in _WATCHERS:
                _WATCHERS[name](*arguments, **named)
            await getattr(theirs, name)(*arguments, **named)

        return both

    def with_hooks(original: Any) -> Any:
        @functools.wraps(original)
        def run(self: Any, *arguments: Any, **options: Any) -> Any:
            theirs = options.get("hooks") or RunHooksBase()
            if is_recording() and isinstance(theirs, RunHooksBase):
                options["hooks"] = RunHooksBase()
                vars(options["hooks"]).update({name: hook(name, theirs) for name in dir(theirs) if name[:3] == "on_"})
            return original(self, *arguments, **options)

        return run

    # The hooks of a run do not reach an agent that it uses as a tool, so every run is given them.
    for method in "run", "run_streamed":
        setattr(AgentRunner, method, with_hooks(getattr(AgentRunner, method)))


class Conversation:
    def __init__(self, agent: Any, wait: Any, session_id: str, context: Any) -> None:
        self.agent, self.wait, self.context = agent, wait, context
        self.last: Any = None

    def send(self, input: Any) -> Any:
        from agents import Runner

        paused = self.last if self.last and self.last.interruptions else None
        if paused and isinstance(input, bool):
            return self._resume(paused, approve=input)
        is_items = isinstance(input, list) and all(isinstance(item, dict) for item in input)
        text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
        items = input if is_items else [{"role": "user", "content": text}]
        if paused:
            waiting = [convert(item.raw_item).get("call_id") for item in paused.interruptions]
            denial = {"type": "function_call_output", "output": "Tool execution was not approved."}
            items = [{**denial, "call_id": call_id} for call_id in waiting] + items
        agent, history = (self.last.last_agent, self.last.to_input_list()) if self.last else (self.agent, [])
        self.last = self.wait(Runner.run(agent, history + items, context=self.context))
        return self.last

    def _resume(self, paused: Any, *, approve: bool) -> Any:
        from agents import Runner

        state = paused.to_state()
        for item in paused.interruptions:
            (state.approve if approve else state.reject)(item)
        self.last = self.wait(Runner.run(self.agent, state))
        # The result repeats the paused turn. Keep only the calls that were waiting, and what followed.
        result, earlier = convert(self.last), len(paused.new_items)
        waiting = [{"type": "tool_call_item", "raw_item": item.raw_item} for item in paused.interruptions]
        return {**result, "new_items": waiting + result["new_items"][earlier:], "context_wrapper": None}
