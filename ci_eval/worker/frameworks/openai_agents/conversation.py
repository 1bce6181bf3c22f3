"""Talking to an agent of the OpenAI Agents SDK."""

from __future__ import annotations

from typing import Any

from ci_eval.worker import history
from ci_eval.worker.frameworks import class_names
from ci_eval.worker.frameworks.openai_agents import parts
from ci_eval.worker.frameworks.openai_agents.hooks import deny, handoff_names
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
        items = _as_items(input)
        if paused:
            for item in paused.interruptions:
                deny(item)
            waiting = [convert(item.raw_item).get("call_id") for item in paused.interruptions]
            denial = {"type": "function_call_output", "output": "Tool execution was not approved."}
            items = [{**denial, "call_id": call_id} for call_id in waiting] + items
        agent, earlier = (self.last.last_agent, self.last.to_input_list()) if self.last else (self.agent, [])
        self.last = self.wait(Runner.run(_after_handoffs(agent, items), earlier + items, context=self.context))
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


def _after_handoffs(agent: Any, items: list[dict[str, Any]]) -> Any:
    """The agent that a history has handed the conversation to."""
    is_open = True
    for item in items:
        # Of several hand-offs in one message, the SDK takes the first.
        is_open = is_open or item.get("type") != "function_call"
        if is_open and item.get("type") == "function_call" and (name := handoff_names(agent).get(item["name"])):
            agents = (part for part in parts.reachable(agent) if is_agent(part) and part.name == name)
            agent, is_open = next(agents, agent), False
    return agent


def _as_items(input: Any) -> list[dict[str, Any]]:
    if history.is_parts(input):
        return _from_chat({"role": "user", "content": input})
    if not (isinstance(input, list) and all(isinstance(item, dict) for item in input)):
        return [{"role": "user", "content": history.as_text(input)}]
    if history.is_history(input):
        history.call_names(input)
    # An item with a type is already in the SDK's own form.
    return [item for given in input for item in (_from_chat(given) if _is_chat(given) else [given])]


def _is_chat(item: dict[str, Any]) -> bool:
    return "role" in item and "type" not in item


def _from_chat(message: dict[str, Any]) -> list[dict[str, Any]]:
    """The SDK refuses a message with any key of Chat Completions but `role` and `content`."""
    role, content = message["role"], message.get("content")
    if role == "user":
        said = list(map(_as_part, content)) if content and history.has_parts(content) else history.text_in(content)
        return [{"role": role, "content": said}]
    text = history.only_text(content)
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": text}]
    calls = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in history.calls_in(message)
    ]
    return [{"role": role, "content": text}, *calls] if text else calls


def _as_part(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") in ("input_image", "input_file", "input_audio"):
        return part
    if url := history.image_in(part):
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    return {"type": "input_text", "text": history.only_text([part])}


def _waiting(paused: Any) -> list[Any]:
    """The calls that await approval, after those of the agents that made them as tools."""
    settled = {_call_id(item) for item in paused.new_items if item.type != "tool_call_item"}
    settled |= set(map(_call_id, paused.interruptions))
    calls = (item for item in paused.new_items if item.type == "tool_call_item" and _call_id(item))
    outer = [item for item in calls if _call_id(item) not in settled]
    return [{"type": "tool_call_item", "raw_item": item.raw_item} for item in [*outer, *paused.interruptions]]


def _call_id(item: Any) -> Any:
    return item.raw_item.get("call_id") if isinstance(item.raw_item, dict) else getattr(item.raw_item, "call_id", None)
