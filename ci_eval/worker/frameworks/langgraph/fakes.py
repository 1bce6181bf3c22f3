"""Fakes for LangChain's tools. A copy of the tool runs, with the same checks and callbacks but not its function."""

from __future__ import annotations

import copy
import functools
import uuid
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from langchain_core.callbacks.base import BaseCallbackHandler
from langchain_core.tools.base import BaseTool, ToolException
from langchain_core.tracers.context import register_configure_hook

from ci_eval.worker.faking import fakes
from ci_eval.worker.frameworks.langgraph.tools import all_tools
from ci_eval.worker.frameworks.watching import before
from ci_eval.worker.patching import after_import, wrap_everywhere

_ORIGINALS = {name: getattr(BaseTool, name) for name in ("invoke", "ainvoke", "run", "arun")}
# Tools that a provider defines, but the agent runs.
_RUN_HERE = "function", "custom", "bash", "text_editor", "memory", "computer"
_tools: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_faked_runs: set[uuid.UUID] = set()


def install() -> None:
    # A subclass may do its work in any of these.
    wrap_everywhere(BaseTool, {name: functools.partial(_enter, name) for name in _ORIGINALS})
    handler = _Guard()
    variable: Any = SimpleNamespace(get=lambda: handler if fakes.in_force() else None)
    register_configure_hook(variable, inheritable=True)
    after_import("langgraph.prebuilt.tool_node", _watch_nodes)


def _watch_nodes(module: Any) -> None:
    """Not every model shows which tools it is bound to."""
    if hasattr(module.ToolNode, "_parse_input"):
        before(module.ToolNode, "_parse_input", lambda node, *rest, **named: fakes.note_tools(node.tools_by_name))


def _enter(method: str, original: Any, tool: Any, /, *arguments: Any, **named: Any) -> Any:
    answer = fakes.for_call(tool.name)
    if answer is None:
        return original(tool, *arguments, **named)
    return _StandIn(tool, answer).methods[method](*arguments, **named)


class _StandIn:
    """For one call."""

    def __init__(self, tool: Any, answer: Callable[[Any], Any]) -> None:
        self.tool, self.answer = copy.copy(tool), answer
        self.methods: dict[str, Any] = {"run": self.run, "arun": self.arun}
        self.methods.update({name: functools.partial(_ORIGINALS[name], self.tool) for name in ("invoke", "ainvoke")})
        vars(self.tool).update(self.methods, _run=self.respond, _arun=self.arespond, response_format="content")
        vars(self.tool)["handle_tool_error"] = tool.handle_tool_error or True

    def run(self, tool_input: Any, *arguments: Any, **named: Any) -> Any:
        return _ORIGINALS["run"](self.tool, tool_input, *arguments, **self._note(tool_input, named))

    async def arun(self, tool_input: Any, *arguments: Any, **named: Any) -> Any:
        return await _ORIGINALS["arun"](self.tool, tool_input, *arguments, **self._note(tool_input, named))

    def _note(self, tool_input: Any, named: dict[str, Any]) -> dict[str, Any]:
        self.arguments = self.tool._filter_injected_args(tool_input) if isinstance(tool_input, dict) else tool_input
        self.run_id = named.get("run_id") or uuid.uuid4()
        _faked_runs.add(self.run_id)
        return {**named, "run_id": self.run_id}

    def respond(self, /, *parsed: Any, **named: Any) -> Any:
        try:
            return self.answer(self.arguments)
        except fakes.Raised as error:
            raise ToolException(str(error)) from None

    async def arespond(self, /, *parsed: Any, **named: Any) -> Any:
        return self.respond()


class _Guard(BaseCallbackHandler):
    """Stops a run in which a faked tool could be reached some other way."""

    raise_error = run_inline = True

    def on_chat_model_start(self, *arguments: Any, **details: Any) -> None:
        options = details.get("invocation_params") or {}
        tools = [tool for tool in options.get("tools") or [] if isinstance(tool, dict)]
        names = [str(tool.get("function", tool).get("name")) for tool in tools if _runs_here(tool)]
        fakes.note_tools(names)
        by_hand = [name for name in names if fakes.is_faked(name) and not (_is_tool(name) or fakes.is_fronted(name))]
        fakes.rule_out(by_hand, "not a LangChain tool, so the agent runs it by hand. Name its function in `tools`")
        for server in options.get("mcp_servers") or []:
            fakes.rule_out_server((server.get("tool_configuration") or {}).get("allowed_tools"))
        for tool in tools:
            if tool.get("type") == "mcp":
                fakes.rule_out_server(tool.get("allowed_tools"))
            elif not _runs_here(tool):
                fakes.rule_out(_hosted_names(tool), "run by the provider")

    def on_tool_start(self, serialized: dict[str, Any], *arguments: Any, **details: Any) -> None:
        name = str(serialized.get("name"))
        if details["run_id"] in _faked_runs:
            _faked_runs.remove(details["run_id"])
        elif fakes.for_call(name):
            fakes.refuse(f"{name} cannot be faked, since the agent kept its `run` method. Call it with `invoke`.")


@functools.cache
def was_made_at_import(name: str) -> bool:
    """An agent may offer such a tool through a provider's own client, which no hook sees."""
    return _is_tool(name)


def _is_tool(name: str) -> bool:
    """A model's request has only the schemas, and a node may keep its tools anywhere."""
    if name not in _tools:
        _tools.update({tool.name: tool for tool in all_tools() if vars(tool).get("name")})
    return name in _tools


def _runs_here(tool: dict[str, Any]) -> bool:
    return str(tool["type"]).startswith(_RUN_HERE) if "type" in tool else "name" in tool


def _hosted_names(tool: dict[str, Any]) -> list[str]:
    """Google's have no type, and are known by their one key."""
    if "type" not in tool:
        return list(tool)
    kind = str(tool["type"])
    return [tool.get("name", kind), kind.partition("_preview")[0]]
