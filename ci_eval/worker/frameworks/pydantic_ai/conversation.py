"""Talking to a pydantic-ai agent."""

from __future__ import annotations

from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.history import as_content, call_names, calls_in, has_parts, image_in, is_history, only_text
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
        prompt = _as_prompt(as_content(input))
        if is_history(input):
            history, prompt = [*history, *_as_messages(input[:-1])], _as_prompt(input[-1]["content"])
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


def _as_prompt(content: Any) -> Any:
    from pydantic_ai import BinaryContent, ImageUrl

    if not has_parts(content) or not any(map(image_in, content)):
        return only_text(content)
    prompt: list[Any] = []
    for part in content:
        if url := image_in(part):
            prompt.append(BinaryContent.from_data_uri(url) if url.startswith("data:") else ImageUrl(url))
        else:
            prompt.append(only_text([part]))
    return prompt


def _as_messages(history: list[dict[str, Any]]) -> list[Any]:
    from pydantic_ai import messages as kinds

    found: list[Any] = []
    names = call_names(history)
    for message in history:
        role, content = message["role"], message.get("content")
        if role == "assistant":
            said = [kinds.TextPart(text)] if (text := only_text(content)) else []
            calls = [kinds.ToolCallPart(name, arguments, id) for id, name, arguments in calls_in(message)]
            found.append(kinds.ModelResponse([*said, *calls]))
        elif role == "tool":
            id = message["tool_call_id"]
            found.append(kinds.ModelRequest([kinds.ToolReturnPart(names[id], only_text(content), id)]))
        elif role == "user":
            found.append(kinds.ModelRequest([kinds.UserPromptPart(_as_prompt(content))]))
        else:
            found.append(kinds.ModelRequest([kinds.SystemPromptPart(only_text(content))]))
    return found
