"""Run hooks that reach every run. Those of one run do not reach an agent that it uses as a tool."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.frameworks.watching import before, harmless, offer
from ci_eval.worker.patching import wrap
from ci_eval.worker.recorder import observe
from ci_eval.worker.serialise import tokens

FAILED = "An error occurred while running the tool."
# Guards for fakes, which unlike hooks may stop the run.
before_run: list[Callable[[Any], None]] = []
before_tool: list[Callable[[Any], None]] = []
_runs = itertools.count()


def install_hooks() -> None:
    import agents
    from agents.agent import AgentBase
    from agents.run import AgentRunner

    wrap(AgentRunner, "run", _run)
    wrap(AgentRunner, "run_streamed", _run_streamed)
    wrap(agents.Agent if "get_all_tools" in vars(agents.Agent) else AgentBase, "get_all_tools", _get_all_tools)
    if hasattr(agents, "RunState"):
        before(agents.RunState, "reject", lambda state, approval_item, *rest, **named: deny(approval_item))


def on_each_run(report: Callable[[], None]) -> None:
    from agents import Runner

    for method in "run", "run_sync", "run_streamed":
        before(Runner, method, lambda *arguments, **named: report())


def deny(approval: Any) -> None:
    call = approval.raw_item if isinstance(approval.raw_item, dict) else vars(approval.raw_item)
    observe("denied", id=call.get("call_id") or call.get("id"), name=call.get("name") or approval.name)


async def _run(original: Any, /, *arguments: Any, **options: Any) -> Any:
    options = _prepared(arguments, options)
    with attribution.inside("sub-agent"):
        return await original(*arguments, **options)


def _run_streamed(original: Any, /, *arguments: Any, **options: Any) -> Any:
    options = _prepared(arguments, options)
    # The run's task is made here, and keeps this origin.
    with attribution.inside("sub-agent"):
        return original(*arguments, **options)


def _prepared(arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    for guard in before_run:
        guard(arguments[1] if arguments[1:] else options.get("starting_agent"))
    return _with_hooks(options) or options


async def _get_all_tools(original: Any, agent: Any, /, *arguments: Any, **named: Any) -> Any:
    tools = await original(agent, *arguments, **named)
    _offer(agent, tools)
    return tools


def handoff_names(agent: Any) -> list[str]:
    from agents import Handoff

    handoffs = getattr(agent, "handoffs", [])
    return [each.tool_name if isinstance(each, Handoff) else Handoff.default_tool_name(each) for each in handoffs]


@harmless
def _offer(agent: Any, tools: list[Any]) -> None:
    schemas = {tool.name: getattr(tool, "params_json_schema", None) for tool in tools}
    offer({**dict.fromkeys(handoff_names(agent)), **schemas})


@harmless
def _with_hooks(options: dict[str, Any]) -> dict[str, Any]:
    from agents.lifecycle import RunHooksBase

    theirs, ours = options.get("hooks") or RunHooksBase(), _Watcher()
    if not isinstance(theirs, RunHooksBase):
        return options  # The SDK refuses them.

    def hook(name: str) -> Any:
        async def both(*arguments: Any, **named: Any) -> Any:
            if name == "on_tool_start":
                for guard in before_tool:
                    guard(named.get("tool") or arguments[-1])
            if hasattr(ours, name):
                getattr(ours, name)(*arguments, **named)
            return await getattr(theirs, name)(*arguments, **named)

        return both

    hooks: Any = RunHooksBase()
    vars(hooks).update({name: hook(name) for name in dir(RunHooksBase) if name.startswith("on_")})
    return {**options, "hooks": hooks}


class _Watcher:
    def __init__(self) -> None:
        self.run, self.is_nested = next(_runs), attribution.sub_agent() is not None

    def _name(self, agent: Any) -> str | None:
        return (agent.name or "sub-agent") if self.is_nested else None

    def _key(self, context: Any, tool: Any) -> str:
        return f"openai-agents {self.run} {getattr(context, 'tool_call_id', None)} {tool.name}"

    @harmless
    def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        value = {"object": "response", "output": response.output, "usage": tokens(response.usage)}
        observe("model", value=value, agent=self._name(agent))

    @harmless
    def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        # Only function tools have an id here. The others are known from the model's response.
        if call_id := getattr(context, "tool_call_id", None):
            key, arguments = self._key(context, tool), getattr(context, "tool_arguments", None)
            observe("start", key=key, id=call_id, name=tool.name, arguments=arguments, agent=self._name(agent))

    @harmless
    def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        failed = isinstance(result, str) and result.startswith(FAILED)
        observe("end", key=self._key(context, tool), value=result, failed=failed)
