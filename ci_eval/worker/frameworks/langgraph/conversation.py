"""Talking to a LangGraph graph."""

from __future__ import annotations

import sys
from collections import Counter
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.frameworks.langgraph import asynchrony, checkpoints, hooks
from ci_eval.worker.history import as_content, is_messages
from ci_eval.worker.recorder import observe

_USE_ASYNC = "Point `python` at an async function that awaits graph.ainvoke."


def is_agent(target: Any) -> bool:
    return bool(class_names(target) & {"langgraph.Pregel", "langgraph.StateGraph"})


def context_type(graph: Any) -> Any:
    return getattr(graph, "context_schema", None)


class Conversation:
    def __init__(self, graph: Any, wait: Any, session_id: str, context: Any) -> None:
        self.graph = graph.compile() if "langgraph.StateGraph" in class_names(graph) else graph
        self.wait, self.target = wait, graph
        self.needs_loop = asynchrony.is_known(graph) or asynchrony.needs_loop(self.graph)
        self.config = {"configurable": {"thread_id": session_id}}
        self.options = {} if context is None else {"context": context}
        # Ours only lets a pause resume. History stays in the messages, so any other turn starts afresh.
        self.has_own_memory = self.graph.checkpointer not in (None, True, False)
        if not self.has_own_memory:
            self.graph = checkpoints.with_checkpointer(self.graph)
            self.options["durability"] = "exit"
        if self.graph.store is None:
            self.graph = checkpoints.with_store(self.graph)
        self.messages: list[Any] = []
        self.interrupts: list[Any] = []

    def send(self, input: Any) -> Any:
        waiting = _unanswered(self.messages) if self.interrupts else []
        resumes, started = self._resumption(input), hooks.started_tools.copy()
        if not (resumes or self.has_own_memory):
            self.graph.checkpointer.delete_thread(self.config["configurable"]["thread_id"])
        state = self._invoke(resumes[0] if resumes else self._state_for(input, waiting))
        if not isinstance(state, dict):
            return state
        self.interrupts = list(state.get("__interrupt__") or []) or self._breakpoints()
        result = {**state, "__interrupt__": self.interrupts} if self.interrupts else dict(state)
        if isinstance(state.get("messages"), list):
            old = {getattr(message, "id", None) for message in self.messages} - {None}
            self.messages = state["messages"]
            result["messages"] = [message for message in self.messages if getattr(message, "id", None) not in old]
            if waiting:
                # The new messages start with results, so the calls that waited go first.
                result["messages"].insert(0, {"type": "ai", "content": "", "tool_calls": waiting})
            asked = [*waiting, *(call for new in result["messages"] for call in getattr(new, "tool_calls", ()))]
            unstarted = Counter(call["name"] for call in asked) - (hooks.started_tools - started)
            if unstarted and not self.interrupts:
                hooks.report_runnable(set(unstarted), were_reviewed=bool(resumes) and input is not True)
            if not self.interrupts and result["messages"] and _is_direct_answer(last := result["messages"][-1]):
                result["messages"].append({"type": "ai", "content": last.content})
        return result

    def _breakpoints(self) -> list[Any]:
        """interrupt_before leaves no mark in the state."""
        if not (self.has_own_memory or _has_breakpoints(self.graph)):
            return []
        read = self.graph.aget_state if self.needs_loop else self.graph.get_state
        return list((self.wait(read(self.config)) if self.needs_loop else read(self.config)).next)

    def _state_for(self, input: Any, waiting: list[Any]) -> Any:
        if isinstance(input, dict):
            state = input
        elif input is False and waiting:
            state = {}
        else:
            state = {"messages": input if is_messages(input) else [{"role": "user", "content": as_content(input)}]}
        if waiting:
            state = {**state, "messages": [*map(_denial, waiting), *state.get("messages", [])]}
        if self.messages and not self.has_own_memory:
            state = {**state, "messages": [*self.messages, *state.get("messages", [])]}
        return state

    def _resumption(self, input: Any) -> list[Any]:
        """What resumes a paused graph, if this input does."""
        from langgraph.types import Command

        if not self.interrupts:
            return []
        if isinstance(self.interrupts[0], str):
            return [None] if input is True else []
        asked = self.interrupts[0].value
        if not (isinstance(asked, dict) and "action_requests" in asked) or isinstance(input, dict):
            return [Command(resume=input)]
        decision = {"type": "approve"} if input is True else {"type": "reject", "message": str(input or "Denied.")}
        return [Command(resume={"decisions": [decision] * len(asked["action_requests"])})]

    def _invoke(self, state: Any) -> Any:
        if not self.needs_loop:
            started = hooks.started_tools.copy()
            try:
                return self.graph.invoke(state, self.config, **self.options)
            except (NotImplementedError, TypeError) as error:
                if not asynchrony.is_shown_by(error):
                    raise
                asynchrony.remember(self.target)
                if self.messages or started != hooks.started_tools:
                    raise RuntimeError(
                        f"the graph has an async-only part, and had already acted. {_USE_ASYNC}"
                    ) from error
            print(
                f"ci-eval: the graph has an async-only part, so its first steps ran twice. {_USE_ASYNC}",
                file=sys.stderr,
            )
            observe("restart")
            self.needs_loop = True
            self.config["configurable"]["thread_id"] += "-async"
        return self.wait(self.graph.ainvoke(state, self.config, **self.options))


def _is_direct_answer(message: Any) -> bool:
    """A tool with `return_direct` ends the run, and its result is what the user sees."""
    is_result = getattr(message, "type", None) == "tool" and message.name
    return bool(is_result and getattr(hooks.tool_named(message.name), "return_direct", False))


def _has_breakpoints(graph: Any) -> bool:
    inner = [part for node in getattr(graph, "nodes", {}).values() for part in node.subgraphs]
    is_set = any(getattr(graph, name, None) for name in ("interrupt_before_nodes", "interrupt_after_nodes"))
    return is_set or any(map(_has_breakpoints, inner))


def _unanswered(messages: list[Any]) -> list[Any]:
    """The calls of the model's last message that have no result."""
    answered = set()
    for message in reversed(messages):
        if getattr(message, "type", None) != "tool":
            return [call for call in getattr(message, "tool_calls", []) if call["id"] not in answered]
        answered.add(message.tool_call_id)
    return []


def _denial(call: Any) -> Any:
    from langchain_core.messages import ToolMessage

    observe("denied", id=call["id"], name=call["name"])
    return ToolMessage("Denied.", tool_call_id=call["id"], name=call["name"], status="error")
