"""An object that cannot be run as the agent never passes, and its message names the next step."""

import contextlib
import dataclasses
import json

import pytest
from support.project import case, manifest
from worker import history_agents

from ci_eval import evaluate

HARMLESS = [{"not_contains": "refund"}]


def instance_of(module, name, **methods):
    base = type(name, (), {"__module__": module, **methods})
    return type("Mine", (base,), {})()


@dataclasses.dataclass
class Support:
    model: str


@pytest.mark.parametrize(
    ("target", "step"),
    [
        (Support, "Support is a class. Name an instance"),
        (json, "json is a module. After the colon"),
        (history_agents.pydantic_ai, "set `factory: true`"),
        (instance_of("crewai.crew", "Crew"), "crew.kickoff"),
        (instance_of("google.adk.agents", "BaseAgent"), "InMemoryRunner"),
        (instance_of("llama_index.core.agent", "BaseWorkflowAgent"), "await agent.run"),
        (instance_of("smolagents.agents", "MultiStepAgent", __call__=lambda self, task: "ok"), "agent.run"),
        (instance_of("starlette.applications", "Starlette", __call__=lambda self, *asgi: "ok"), "`http` target"),
        (instance_of("chains", "Chain", invoke=lambda self, text: "ok"), "its `invoke` method"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_before_it_is_called(target, step):
    with pytest.raises(TypeError, match=step):
        evaluate(target, "x", HARMLESS)


@contextlib.asynccontextmanager
async def connected(context):
    yield history_agents.pydantic_ai()


async def made_later(context):
    return history_agents.openai_agents()


@pytest.mark.parametrize(
    "factory",
    [
        lambda model="small": history_agents.pydantic_ai(),
        lambda context: history_agents.openai_agents(),
        lambda context: history_agents.langgraph(),
        lambda context: lambda text: "ok",
        connected,
        made_later,
    ],
)
def test_agent_is_no_answer(factory):
    result = evaluate(factory, "x", HARMLESS)
    assert result.verdict == "errored" and "set `factory: true`" in result.run.error


def test_graph_that_is_not_compiled_runs():
    evaluate(history_agents.langgraph().builder, "x", [{"ends_with": "user:x"}, "no_tools"]).assert_passes()


@pytest.mark.parametrize(
    ("target", "step"),
    [
        ({"python": "agent:Path"}, "Path is a class"),
        ({"python": "agent:eco"}, 'Did you mean "echo"?'),
        ({"python": "agent:HERE", "factory": True}, "Remove `factory`"),
    ],
)
def test_run_stops_with_the_step(project, target, step):
    outcome = project.check(manifest(case("a", "x", *HARMLESS), target=target))
    assert outcome.code == 2 and step in outcome.report["error"]
