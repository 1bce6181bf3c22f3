"""Run hooks that reach every run. Those of one run do not reach an agent that it uses as a tool."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from typing import Any

from ci_eval.worker import attribution
from ci_eval.worker.frameworks import mcp
from ci_eval.worker.frameworks.watching import before, harmless, offer, report_outage
from ci_eval.worker.patching import after_import, wrap
from ci_eval.worker.recorder import observe
from ci_eval.worker.serialise import tokens

FAILED = "An error occurred while running the tool."
_ON_FAILURE = "maybe_invoke_function_tool_failure_error_function"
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
    after_import("agents.mcp.server", lambda module: mcp.watch(module.MCPServer))
    _watch_handled_errors()


def _watch_handled_errors() -> None:
    """A `failure_error_function` or a timeout gives the model any text in place of the tool's result."""
    from agents import exceptions, tool
    from agents.util import _error_tracing

    if hasattr(exceptions, "ToolTimeoutError"):
        before(exceptions.ToolTimeoutError, "__init__", _timed_out)
    if not hasattr(tool, _ON_FAILURE):
        before(_error_tracing, "attach_error_to_current_span", _traced_error)
    for module in tool, sys.modules.get("agents.run_internal.tool_execution"):
        if hasattr(module, _ON_FAILURE):
            before(module, _ON_FAILURE, _handled_error)


def _handled_error(*, function_tool: Any, context: Any, error: BaseException) -> None:
    call_id = getattr(context, "tool_call_id", None)
    kind = type(error).__name__
    observe("failure", name=function_tool.name, id=call_id, value=f"{kind}: {error}", ran=kind != "ModelBehaviorError")


def _timed_out(error: Any, tool_name: str, *rest: Any, **named: Any) -> None:
    observe("failure", name=tool_name)


def _traced_error(error: Any) -> None:
    if name := (error.get("data") or {}).get("tool_name"):
        observe("failure", name=name)


def on_each_run(report: Callable[[], None]) -> None:
    from agents import Runner

    for method in "run", "run_sync", "run_streamed":
        before(Runner, method, lambda *arguments, **named: report())


def deny(approval: Any) -> None:
    call = approval.raw_item if isinstance(approval.raw_item, dict) else vars(approval.raw_item)
    observe("denied", id=call.get("call_id") or call.get("id"), name=call.get("name") or approval.name)


async def _run(original: Any, /, *arguments: Any, **options: Any) -> Any:
    options, name = _prepared(arguments, options), _sub_agent_name(arguments, options)
    try:
        with attribution.inside("sub-agent"):
            return await original(*arguments, **options)
    except Exception as error:
        report_outage(error, name)
        raise


def _run_streamed(original: Any, /, *arguments: Any, **options: Any) -> Any:
    options, name = _prepared(arguments, options), _sub_agent_name(arguments, options)
    # The run's task is made here, and keeps this origin.
    with attribution.inside("sub-agent"):
        result = original(*arguments, **options)
    if task := getattr(result, "run_loop_task", None) or getattr(result, "_run_impl_task", None):
        task.add_done_callback(lambda done: done.cancelled() or report_outage(done.exception(), name))
    return result


def _first_agent(arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return arguments[1] if arguments[1:] else options.get("starting_agent")


def _sub_agent_name(arguments: tuple[Any, ...], options: dict[str, Any]) -> str | None:
    return getattr(_first_agent(arguments, options), "name", None) if attribution.sub_agent() else None


def _prepared(arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    for guard in before_run:
        guard(_first_agent(arguments, options))
    return _with_hooks(options) or options


async def _get_all_tools(original: Any, agent: Any, /, *arguments: Any, **named: Any) -> Any:
    tools = await original(agent, *arguments, **named)
    _offer(agent, tools)
    return tools


def handoff_names(agent: Any) -> dict[str, str]:
    """The name of each hand-off's tool, and that of the agent that it hands to."""
    from agents import Handoff

    return dict(
        (each.tool_name, each.agent_name) if isinstance(each, Handoff) else (Handoff.default_tool_name(each), each.name)
        for each in getattr(agent, "handoffs", [])
    )


@harmless
def _offer(agent: Any, tools: list[Any]) -> None:
    schemas = {tool.name: getattr(tool, "params_json_schema", None) for tool in tools}
    handoffs = handoff_names(agent)
    offer({**dict.fromkeys(handoffs), **schemas})
    functions = [tool.name for tool in tools if hasattr(tool, "on_invoke_tool")]
    observe(
        "runnable", names=functions + [name for name in handoffs if _only_handoff(agent, handoffs[name])], is_sure=True
    )


def _only_handoff(agent: Any, to: str) -> str | None:
    """Of several ways to the same agent, it is not known which was taken."""
    names = [tool for tool, name in handoff_names(agent).items() if name == to]
    return names[0] if len(names) == 1 else None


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


def _model_name(agent: Any) -> str | None:
    name = getattr(agent.model, "model", agent.model)
    return name if isinstance(name, str) else None


class _Watcher:
    def __init__(self) -> None:
        self.run, self.is_nested = next(_runs), attribution.sub_agent() is not None
        self.started: set[str] = set()

    def _name(self, agent: Any) -> str | None:
        return (agent.name or "sub-agent") if self.is_nested else None

    def _key(self, context: Any, tool: Any) -> str:
        return f"openai-agents {self.run} {getattr(context, 'tool_call_id', None)} {tool.name}"

    @harmless
    def on_llm_start(self, *arguments: Any, **named: Any) -> None:
        observe("asking")

    @harmless
    def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        value: dict[str, Any] = {"object": "response", "output": response.output, "usage": tokens(response.usage)}
        value["model"] = _model_name(agent)
        observe("model", value=value, agent=self._name(agent), speaker=None if self.is_nested else agent.name)

    @harmless
    def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        if name := _only_handoff(from_agent, to_agent.name):
            key = f"openai-agents {self.run} {name}"
            observe("start", key=key, name=name, agent=self._name(from_agent))
            observe("end", key=key)

    @harmless
    def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        # Only function tools have an id here. The others are known from the model's response.
        if call_id := getattr(context, "tool_call_id", None):
            key, arguments = self._key(context, tool), getattr(context, "tool_arguments", None)
            self.started.add(key)
            observe("start", key=key, id=call_id, name=tool.name, arguments=arguments, agent=self._name(agent))

    @harmless
    def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        if self._key(context, tool) not in self.started:
            # An agent that runs as a tool goes on after an approval with no second start.
            self.on_tool_start(context, agent, tool)
        failed = isinstance(result, str) and result.startswith(FAILED)
        observe("end", key=self._key(context, tool), value=result, failed=failed)
