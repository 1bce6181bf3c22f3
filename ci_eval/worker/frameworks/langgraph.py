"""LangGraph graphs, and LangChain's callbacks."""

from __future__ import annotations

import json
from types import SimpleNamespace
from typing import Any

from ci_eval.worker.frameworks import class_names
from ci_eval.worker.recorder import is_recording, observe

_NOT_SYNC = ("No synchronous function provided", "Synchronous implementation of", "does not support sync invocation")
_started_tools = [0]


def is_agent(target: Any) -> bool:
    return bool(class_names(target) & {"langgraph.Pregel", "langgraph.StateGraph"})


def install_hooks() -> None:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.tracers.context import register_configure_hook

    class Handler(BaseCallbackHandler):
        run_inline = True
        # Requests whose "tool call" is only how with_structured_output gets its answer.
        extractions: set[Any] = set()

        def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: Any, **details: Any) -> None:
            if (details.get("options") or {}).get("ls_structured_output_format"):
                self.extractions.add(run_id)

        def on_llm_end(self, response: Any, *, run_id: Any, **details: Any) -> None:
            for choices in response.generations:
                if message := choices and getattr(choices[0], "message", None):
                    spent = {"type": "ai", "content": "", "usage_metadata": getattr(message, "usage_metadata", None)}
                    observe("model", value=spent if run_id in self.extractions else message)
            self.extractions.discard(run_id)

        def on_chain_end(self, outputs: Any, **details: Any) -> None:
            # The last message says which call was only the structured answer.
            if isinstance(outputs, dict) and outputs.get("structured_response") is not None:
                for message in (outputs.get("messages") or [])[-1:]:
                    if str(getattr(message, "content", "")).startswith("Returning structured response:"):
                        observe("model", value=message)

        def on_tool_start(self, serialized: Any, input_str: str, *, run_id: Any, **details: Any) -> None:
            _started_tools[0] += 1
            arguments = input_str if details.get("inputs") is None else details["inputs"]
            name = (serialized or {}).get("name") or details.get("name")
            observe("start", key=str(run_id), id=details.get("tool_call_id"), name=name, arguments=arguments)

        def on_tool_end(self, output: Any, *, run_id: Any, **details: Any) -> None:
            failed = getattr(output, "status", None) == "error"
            observe("end", key=str(run_id), value=getattr(output, "content", output), failed=failed)

        def on_tool_error(self, error: BaseException, *, run_id: Any, **details: Any) -> None:
            if "langgraph.GraphBubbleUp" in class_names(error):  # an interrupt or a handoff
                observe(
                    "pause" if "langgraph.GraphInterrupt" in class_names(error) else "end",
                    key=str(run_id),
                    value=None,
                    failed=False,
                )
            else:
                observe("end", key=str(run_id), value=f"{type(error).__name__}: {error}", failed=True)

    handler = Handler()
    # Not a real ContextVar, which a sub-agent on a plain thread would not inherit.
    variable: Any = SimpleNamespace(get=lambda: handler if is_recording() else None)
    register_configure_hook(variable, inheritable=True)


def _needs_loop(graph: Any) -> bool:
    """Whether a node, a tool or the checkpointer is async only. Otherwise sync is safer: middleware may lack async."""
    parts = [getattr(node, "bound", None) for node in graph.nodes.values()]
    parts += [tool for part in parts for tool in getattr(part, "tools_by_name", {}).values()]
    return (
        type(graph.checkpointer).__name__.startswith("Async")
        or any(getattr(part, "func", True) is None for part in parts)
        or any(_needs_loop(part) for part in parts if "langgraph.Pregel" in class_names(part))
    )


class Conversation:
    def __init__(self, graph: Any, wait: Any, session_id: str, context: Any) -> None:
        self.graph = graph.compile() if "langgraph.StateGraph" in class_names(graph) else graph
        self.wait, self.needs_loop = wait, _needs_loop(self.graph)
        self.config = {"configurable": {"thread_id": session_id}}
        self.options = {} if context is None else {"context": context}
        self.messages: list[Any] = []
        self.interrupts: list[Any] = []

    def send(self, input: Any) -> Any:
        resumes = self._resumption(input)
        state = self._invoke(resumes[0] if resumes else self._state_for(input))
        if not isinstance(state, dict):
            return state
        self.interrupts = list(state.get("__interrupt__") or [])
        if self.graph.checkpointer and not self.interrupts:
            # interrupt_before leaves no mark in the state.
            saved = (
                self.wait(self.graph.aget_state(self.config)) if self.needs_loop else self.graph.get_state(self.config)
            )
            self.interrupts = list(saved.next)
        elif not self.interrupts and "tools" in self.graph.interrupt_before_nodes:
            self.interrupts = ["tools"] if getattr((state.get("messages") or [None])[-1], "tool_calls", None) else []
        result = {**state, "__interrupt__": self.interrupts} if self.interrupts else dict(state)
        if isinstance(state.get("messages"), list):
            # A resumed turn starts at the message whose calls were waiting.
            old = {getattr(m, "id", None) for m in (self.messages[:-1] if resumes else self.messages)} - {None}
            self.messages = state["messages"]
            result["messages"] = [m for m in self.messages if getattr(m, "id", None) not in old]
        return result

    def _state_for(self, input: Any) -> Any:
        if isinstance(input, dict):
            state = input
        else:
            is_messages = isinstance(input, list) and all(isinstance(m, dict) and "role" in m for m in input)
            text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
            state = {"messages": input if is_messages else [{"role": "user", "content": text}]}
        if self.messages and not self.graph.checkpointer:
            state = {**state, "messages": [*self.messages, *state.get("messages", [])]}
        return state

    def _resumption(self, input: Any) -> list[Any]:
        """What resumes a paused graph, if this input does."""
        from langgraph.types import Command

        if not self.interrupts or not self.graph.checkpointer:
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
            started = _started_tools[0]
            try:
                return self.graph.invoke(state, self.config, **self.options)
            except (NotImplementedError, TypeError) as error:
                # Async-only middleware shows only now. Starting over is safe while no tool has run.
                if self.messages or started != _started_tools[0] or not any(text in str(error) for text in _NOT_SYNC):
                    raise
            observe("restart")
            self.needs_loop = True
            self.config["configurable"]["thread_id"] += "-async"
        return self.wait(self.graph.ainvoke(state, self.config, **self.options))
