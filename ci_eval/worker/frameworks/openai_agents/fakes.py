"""Fakes for the OpenAI Agents SDK. A run gets a copy of each faked tool, with the same guardrails and approval."""

from __future__ import annotations

import copy
import json
from typing import Any

from agents import FunctionTool, ModelBehaviorError
from agents.agent import AgentBase

from ci_eval.worker.faking import fakes
from ci_eval.worker.frameworks import class_names
from ci_eval.worker.frameworks.openai_agents import hooks, parts
from ci_eval.worker.patching import wrap_everywhere


def install() -> None:
    wrap_everywhere(AgentBase, {"get_all_tools": _get_all_tools})
    hooks.before_run.append(_check_agents)
    hooks.before_tool.append(_check_start)


def _names(tool: Any) -> list[str]:
    return [tool.name, getattr(tool, "qualified_name", tool.name)]


def _check_agents(first: Any) -> None:
    """So that a hosted tool behind a handoff stops the trial before anything has been done."""
    if fakes.in_force():
        agents = [part for part in parts.reachable(first) if "agents.Agent" in class_names(part)]
        tools = [tool for agent in agents for tool in agent.tools]
        fakes.note_tools(name for tool in tools if isinstance(tool, FunctionTool) for name in _names(tool))
        others = [tool.name for tool in tools if not isinstance(tool, FunctionTool)]
        fakes.rule_out(filter(fakes.is_faked, others), "not a function tool")


async def _get_all_tools(original: Any, agent: Any, /, *arguments: Any, **named: Any) -> Any:
    tools = await original(agent, *arguments, **named)
    if not fakes.in_force():
        return tools
    fakes.note_tools(name for tool in tools if isinstance(tool, FunctionTool) for name in _names(tool))
    fakes.rule_out(filter(fakes.is_faked, hooks.handoff_names(agent)), "a handoff")
    for tool in tools:
        if not isinstance(tool, FunctionTool):
            fakes.rule_out([tool.name, tool.name.partition("_preview")[0]], "not a function tool")
        if "agents.HostedMCPTool" in class_names(tool):
            fakes.rule_out_server(tool.tool_config.get("allowed_tools"))
    return [_stand_in(tool) if fakes.is_faked(*_names(tool)) and not _is_stand_in(tool) else tool for tool in tools]


def _is_stand_in(tool: Any) -> bool:
    return isinstance(getattr(tool, "on_invoke_tool", None), _Invoker)


def _stand_in(tool: Any) -> Any:
    ours = copy.copy(tool)
    # A fake's JSON or error is not of the type that the real function returns.
    vars(ours).update(on_invoke_tool=_Invoker(tool), _output_type_adapter=None, output_json_schema=None)
    return ours


def _check_start(tool: Any) -> None:
    """The last guard, for a tool that reached the run some other way."""
    if fakes.for_call(*_names(tool)) and not _is_stand_in(tool):
        fakes.refuse(f"{tool.name} cannot be faked, since the run did not get it from the agent's list of tools.")


class _Invoker:
    def __init__(self, real: Any) -> None:
        self.real = real

    async def __call__(self, context: Any, text: str) -> Any:
        # A paused run keeps its tools, and may be resumed by a trial that has other fakes.
        answer = fakes.for_call(*_names(self.real))
        if answer is None:
            return await self.real.on_invoke_tool(context, text)
        try:
            if validate := getattr(self.real.on_invoke_tool, "prepare_arguments", None):
                validate(text, self.real.name)
            return answer(json.loads(text or "{}"))
        except (fakes.Raised, json.JSONDecodeError, ModelBehaviorError) as error:
            return f"{hooks.FAILED} Please try again. Error: {error}"
