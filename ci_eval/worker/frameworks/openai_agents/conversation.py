"""Talking to an agent of the OpenAI Agents SDK."""

from __future__ import annotations

import json
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.frameworks.openai_agents.hooks import deny
from ci_eval.worker.serialise import convert


def is_agent(target: Any) -> bool:
    return "agents.Agent" in class_names(target)


class Conversation:
    def __init__(self, agent: Any, wait: Any, session_id: str, context: Any) -> None:
        self.agent, self.wait, self.context = agent, wait, context
        self.last: Any = None

    def send(self, input: Any) -> Any:
        from agents import Runner

        paused = self.last if getattr(self.last, "interruptions", None) else None
        if paused and isinstance(input, bool):
            return self._resume(paused, approve=input)
        is_items = isinstance(input, list) and all(isinstance(item, dict) for item in input)
        text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
        items = (
            [item for given in input for item in _as_items(given)] if is_items else [{"role": "user", "content": text}]
        )
        if paused:
            for item in paused.interruptions:
                deny(item)
            waiting = [convert(item.raw_item).get("call_id") for item in paused.interruptions]
            denial = {"type": "function_call_output", "output": "Tool execution was not approved."}
            items = [{**denial, "call_id": call_id} for call_id in waiting] + items
        agent, history = (self.last.last_agent, self.last.to_input_list()) if self.last else (self.agent, [])
        self.last = self.wait(Runner.run(agent, history + items, context=self.context))
        if not paused:
            return self.last
        result = convert(self.last)
        return {**result, "new_items": _waiting(paused) + result["new_items"]}

    def _resume(self, paused: Any, *, approve: bool) -> Any:
        from agents import Runner

        state = paused.to_state()
        for item in paused.interruptions:
            (state.approve if approve else state.reject)(item)
        self.last = self.wait(Runner.run(self.agent, state))
        # The result repeats the paused turn. Keep only the calls that were waiting, and what followed.
        result, earlier = convert(self.last), len(paused.new_items)
        return {**result, "new_items": _waiting(paused) + result["new_items"][earlier:], "context_wrapper": None}


def _as_items(message: dict[str, Any]) -> list[dict[str, Any]]:
    """A history may be in the form of Chat Completions, which has calls inside its messages."""
    if message.get("role") == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    if not message.get("tool_calls"):
        return [message]
    said = [{"role": "assistant", "content": message["content"]}] if message.get("content") else []
    return said + [{"type": "function_call", "call_id": c["id"], **c["function"]} for c in message["tool_calls"]]


def _waiting(paused: Any) -> list[Any]:
    return [{"type": "tool_call_item", "raw_item": item.raw_item} for item in paused.interruptions]
