"""Objects that are named as the agent but cannot be run as one, and what to do about each."""

from __future__ import annotations

import inspect

from ci_eval.worker import frameworks
from ci_eval.worker.functions import UserFunction
from ci_eval.worker.refusal import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Known by name, since asking `frameworks` in a turn would hook them, and hide that one was loaded unseen.
_OUR_AGENTS = "langgraph.Pregel", "langgraph.StateGraph", "pydantic_ai.AbstractAgent", "agents.Agent"
# By a base class: what it is, and how a function gets its answer.
_OTHER_AGENTS = {
    "crewai.Crew": ("a CrewAI crew", 'returns crew.kickoff(inputs={"question": text}).raw'),
    "crewai.BaseAgent": ("a CrewAI agent", "returns agent.kickoff(text).raw"),
    "google.BaseAgent": ("a Google ADK agent", "returns await InMemoryRunner(agent=agent).run_debug(text, quiet=True)"),
    "llama_index.BaseWorkflowAgent": ("a LlamaIndex agent", "returns str(await agent.run(text))"),
    "llama_index.AgentWorkflow": ("a LlamaIndex workflow", "returns str(await workflow.run(text))"),
    # It can be called, but only as another agent's helper, with a prompt of its own around the input.
    "smolagents.MultiStepAgent": ("a smolagents agent", "returns agent.run(text)"),
}
_SERVERS = {"starlette.Starlette", "flask.Flask", "litestar.Litestar", "quart.Quart"}
_SERVE = (
    "Use an `http` target that starts it, such as "
    '{http: "http://127.0.0.1:{{ port }}/chat", start: "uvicorn app:app --port {{ port }}"}.'
)
_METHODS = "invoke", "run", "chat", "query", "kickoff"
_WRAP = "Point `python` at a function that takes the input as `text` and"
_FACTORY = "If it makes the agent, set `factory: true` beside `python`."


class NotAnAgent(Refused, TypeError):
    pass


def as_function(target: Any) -> UserFunction:
    """`target` is no object of a framework that we run."""
    if mistake := _other_kind(target) or _not_a_function(target):
        raise NotAnAgent(mistake)
    function = UserFunction(target)
    if function.takes_nothing:
        raise NotAnAgent(f"the function takes no input. {_FACTORY} Otherwise, give it a parameter for the input.")
    return function


def require_answer(value: Any) -> None:
    """An agent's own fields, read as its reply, would pass every check that forbids something."""
    if isinstance(value, str):  # LangChain's text can be called.
        return
    names = frameworks.class_names(value)
    is_maker = callable(value) or any(name.endswith("GeneratorContextManager") for name in names)
    if is_maker or names & {*_OUR_AGENTS, *_OTHER_AGENTS}:
        raise NotAnAgent(f"it returned a {type(value).__name__}, which is no answer. {_FACTORY}")


def _other_kind(target: Any) -> str | None:
    names = frameworks.class_names(target)
    for name, (what, how) in _OTHER_AGENTS.items():
        if name in names:
            return f"{what} cannot be run directly. {_WRAP} {how}. `observe` can show its model's tool calls."
    return f"a {type(target).__name__} app is a web server. {_SERVE}" if names & _SERVERS else None


def _not_a_function(target: Any) -> str | None:
    if inspect.ismodule(target):
        return f"{target.__name__} is a module. After the colon, name the function or the agent inside it."
    if inspect.isclass(target) and target.__module__ != "builtins":
        return (
            f"{target.__name__} is a class. Name an instance or its method, as in app:agent.answer. "
            "If an instance is the agent, `factory: true` makes one for each trial."
        )
    if callable(target):
        return None
    method = next((name for name in _METHODS if hasattr(type(target), name)), None)
    how = f"returns the answer of its `{method}` method" if method else "returns the agent's answer"
    return f"a {type(target).__name__} is neither a function nor an agent object that ci-eval knows. {_WRAP} {how}."
