"""Talking to a pydantic-ai agent."""

from __future__ import annotations

import json
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.refusal import Refused


def is_agent(target: Any) -> bool:
    return "pydantic_ai.AbstractAgent" in class_names(target)


def context_type(agent: Any) -> Any:
    return agent.deps_type


class Conversation:
    def __init__(self, agent: Any, wait: Any, session_id: str, context: Any) -> None:
        self.agent, self.wait = agent, wait
        self.last: Any = None
        self.deps = context

    def send(self, input: Any) -> Any:
        history = self.last.all_messages() if self.last else []
        if _is_history(input):
            history, input = [*history, *_as_messages(input[:-1])], _text(input[-1]["content"])
        prompt: str | None = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
        options = {"deps": self.deps, "message_history": history or None}
        waiting = self.last and getattr(self.last.output, "approvals", None)
        if waiting:
            from pydantic_ai import DeferredToolResults

            approvals: Any = {call.tool_call_id: input is True for call in waiting}
            options["deferred_tool_results"] = DeferredToolResults(approvals=approvals)
            prompt = None if isinstance(input, bool) else prompt
        if history and not self.last:
            history[:0] = self._system_prompt()
        self.last = self.wait(self.agent.run(prompt, **options))
        if not waiting:
            return self.last
        # The new messages start with results, so the calls that waited go first. The rest was the last turn's.
        asked = {"kind": "response", "parts": waiting}
        return {"output": self.last.output, "messages": [asked, *self.last.new_messages()]}

    def _system_prompt(self) -> list[Any]:
        """The framework adds it only to a conversation that has no history."""
        from pydantic_ai.messages import ModelRequest, SystemPromptPart

        if hasattr(self.agent, "system_prompt_parts"):
            parts = self.wait(self.agent.system_prompt_parts(deps=self.deps))
        elif getattr(self.agent, "_system_prompt_functions", None):
            raise Refused("this release of pydantic-ai cannot give a system prompt function's text with a history.")
        else:
            parts = [SystemPromptPart(text) for text in getattr(self.agent, "_system_prompts", ())]
        return [ModelRequest(parts)] if parts else []


def _is_history(input: Any) -> bool:
    is_messages = isinstance(input, list) and all(isinstance(m, dict) and "role" in m for m in input)
    return is_messages and bool(input) and input[-1]["role"] == "user" and "content" in input[-1]


def _text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "".join(part["text"] for part in content)
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _as_messages(history: list[dict[str, Any]]) -> list[Any]:
    """From the form of OpenAI's Chat Completions."""
    from pydantic_ai import messages as kinds

    found: list[Any] = []
    names = {}
    for message in history:
        role, text = message["role"], _text(message.get("content") or "")
        if role == "assistant":
            parts: list[Any] = [kinds.TextPart(text)] if text else []
            for call in message.get("tool_calls") or []:
                names[call["id"]] = call["function"]["name"]
                parts.append(kinds.ToolCallPart(names[call["id"]], call["function"].get("arguments"), call["id"]))
            found.append(kinds.ModelResponse(parts))
        elif role == "tool":
            id = message["tool_call_id"]
            found.append(kinds.ModelRequest([kinds.ToolReturnPart(names[id], text, id)]))
        else:
            found.append(
                kinds.ModelRequest([(kinds.UserPromptPart if role == "user" else kinds.SystemPromptPart)(text)])
            )
    return found
