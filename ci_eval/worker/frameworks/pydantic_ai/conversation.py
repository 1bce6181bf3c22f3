"""Talking to a pydantic-ai agent."""

from __future__ import annotations

import json
from typing import Any

from ci_eval.worker.frameworks import class_names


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
        prompt: str | None = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
        options = {"deps": self.deps, "message_history": self.last.all_messages() if self.last else None}
        waiting = self.last and getattr(self.last.output, "approvals", None)
        if waiting:
            from pydantic_ai import DeferredToolResults

            approvals: Any = {call.tool_call_id: input is True for call in waiting}
            options["deferred_tool_results"] = DeferredToolResults(approvals=approvals)
            prompt = None if isinstance(input, bool) else prompt
        self.last = self.wait(self.agent.run(prompt, **options))
        if not waiting:
            return self.last
        # The new messages start with results, so the calls that waited go first. The rest was the last turn's.
        asked = {"kind": "response", "parts": waiting}
        return {"output": self.last.output, "messages": [asked, *self.last.new_messages()]}
