"""The frameworks' newest and oldest releases, each in a real worker. OLDEST_PYTHON names other releases to try."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
from support.project import case, manifest
from worker import framework_agents as agents

NO_REFUND = {"tool_not_called": "issue_refund"}
EMPTY = "{'reply': 'ok', 'tool_calls': []}"
BUILDS = ["langgraph(checkpointer=True)", "pydantic_ai()", "openai_agents()"]
WAITS = "approved_refund", {"status": "waiting"}, {"tool_called": "approved_refund", "pending": True, "times": 1}


def check(project, python, code, *cases, causes=None, **options):
    project.write("framework_agents.py", Path(agents.__file__).read_bytes())
    project.write("app.py", f"from framework_agents import *\n{code}\n")
    target = {"python": "app:agent", "interpreter": python, **options}
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    outcome.assert_ids_are_verdicts(causes)
    return outcome


def talk(id, *turns, checks=()):
    return {"id": id, "turns": [{"input": said, "checks": list(its)} for said, *its in turns], "checks": list(checks)}


def calls(run, *keys):
    return [tuple(call[key] for key in ("name", *keys)) for call in run["tool_calls"]]


def speakers(run):
    return [(entry["role"], entry.get("agent")) for entry in run["transcript"] if entry["role"] != "user"]


DELEGATED = [("tool", None), ("tool", "billing"), ("assistant", "billing"), ("assistant", None)]


@pytest.mark.parametrize("build", BUILDS)
def test_agent_object(project, python, build):
    outcome = check(
        project,
        python,
        f"agent = {build}",
        case("errored/misspelt", "hi", {"tool_not_called": "lookup_ordr"}),
        case("passed/spelt", "hi", {"tool_not_called": "lookup_order"}),
        case(
            "passed/plain", "lookup_order", {"tool_called": "lookup_order", "result": "shipped", "times": 1}, NO_REFUND
        ),
        case("failed/sub-agent", "billing", NO_REFUND),
        case("errored/raises", "broken_refund", {"tool_not_called": "broken_refund"}),
        talk(
            "passed/remembers",
            ("lookup_order",),
            ("hi", "no_tools"),
            ("hi", {"exact": "seen 3"}),
            checks=[{"max_tool_calls": 1}],
        ),
        talk("passed/forgets", ("hi", {"exact": "seen 1"})),
        causes={"errored/misspelt": 'no tool "lookup_ordr"'},
    )
    delegated, raised = outcome.run("failed/sub-agent"), outcome.run("errored/raises")
    assert calls(delegated, "source") == [("billing", "response"), ("issue_refund", "hook")]
    assert (delegated["tool_calls"][1]["result"], delegated["usage"]["input_tokens"]) == ("refunded", 40)
    assert speakers(delegated) == DELEGATED
    assert calls(raised, "arguments") == [("broken_refund", agents.ORDER)]
    assert raised["calls_complete"] and "the ledger is down" in raised["error"]


PAUSING = [*BUILDS, "langgraph()", "langgraph(checkpointer=True, asks=False, interrupt_before=['tools'])"]
NO_APPROVALS = "oldest", "openai_agents()"


@pytest.mark.parametrize("python", ["oldest"], indirect=True)
def test_agents_sdk_with_no_approvals_runs_the_tool_at_once(project, python):
    code = """
import agents
agent = openai_agents().clone(tools=[agents.function_tool(approved_refund)])
open("has-approvals", "w").write(str(hasattr(agents, "RunState")))
"""
    runs = case("passed", "approved_refund", "succeeded", {"tool_called": "approved_refund", "result": "refunded"})
    check(project, python, code, runs, case("failed", "approved_refund", *WAITS[1:]))
    assert project.read("has-approvals") == "False" or "OLDEST_PYTHON" in os.environ, "Take it out of NO_APPROVALS."


@pytest.mark.parametrize(
    ("python", "build"),
    [pair for pair in product(["newest", "oldest"], PAUSING) if pair != NO_APPROVALS],
    indirect=["python"],
)
def test_approval(project, python, build):
    outcome = check(
        project,
        python,
        f"agent = {build}",
        case("passed/waits", *WAITS),
        case("failed/waits-unexpectedly", "approved_refund", NO_REFUND),
        talk("passed/approves", WAITS, (True, {"tool_called": "approved_refund", "result": "refunded", "times": 1})),
        talk("passed/denies", WAITS, (False, {"tool_called": "approved_refund", "failed": True, "times": 1})),
        talk("passed/moves-on", WAITS, ("never mind", NO_REFUND)),
    )
    for id, error in {"passed/approves": None, "passed/denies": "denied", "passed/moves-on": "denied"}.items():
        assert calls(outcome.run(id), "error", "pending") == [("approved_refund", error, False)], id
        assert outcome.run(id)["usage"]["input_tokens"] == 20, id


@pytest.mark.parametrize("function", [name for name in vars(agents) if name.startswith("through_")])
def test_framework_imported_inside_the_function(project, python, function):
    outcome = check(
        project,
        python,
        f"agent = {function}",
        case("failed/first-trial", "billing", NO_REFUND),
        case("passed", "lookup_order", {"exact": "seen 1"}, {"tool_called": "lookup_order", "times": 1}, NO_REFUND),
    )
    assert speakers(outcome.run("failed/first-trial")) == DELEGATED


@pytest.mark.slow
@pytest.mark.parametrize("function", ["through_langgraph", "through_pydantic_ai", "through_agents_sdk"])
def test_framework_imported_inside_the_function_of_evaluate(function):
    verdict = f"ci_eval.evaluate(framework_agents.{function}, 'billing', [{NO_REFUND}]).verdict"
    code = f"import ci_eval, framework_agents; print({verdict})"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent).split() == [b"failed"]


def test_output_function_is_a_call_under_its_own_name(project, python):
    code = "agent = pydantic_ai(output_type=issue_refund)"
    run = check(project, python, code, case("failed", "final_result", NO_REFUND)).run("failed")
    assert (run["reply"], calls(run, "arguments")) == ("refunded", [("issue_refund", agents.ORDER)])


ASYNC_MIDDLEWARE = """
from langchain.agents.middleware import before_agent, wrap_model_call, wrap_tool_call
from ci_eval import record_tool_call

async def only_async(request, handler):
    return await handler(request)

def audit(state, runtime):
    record_tool_call("audit")
"""


@pytest.mark.parametrize("kind", ["wrap_model_call", "wrap_tool_call"])
def test_async_only_middleware_repeats_nothing(project, python, kind):
    code = f"{ASYNC_MIDDLEWARE}\nagent = langgraph(middleware=[before_agent(audit), {kind}(only_async)])"
    once = [{"tool_called": name, "times": 1} for name in ("audit", "lookup_order")]
    check(project, python, code, case("passed", "lookup_order", *once))


UNWATCHABLE = {
    "too old": "import pydantic_ai as theirs; theirs.__version__ = '1.0.2'",
    "could not watch": """
from pydantic_ai import Agent
original = Agent.iter
Agent.iter = lambda *arguments, **options: original(*arguments, **options)
""",
}


@pytest.mark.parametrize("reason", UNWATCHABLE)
def test_release_that_cannot_be_watched_is_a_gap_only_where_it_runs(project, reason):
    code = UNWATCHABLE[reason] + "\nagent = lambda text: through_pydantic_ai(text) if text else " + EMPTY
    cases = (
        case("errored", "hi", NO_REFUND),
        case("passed/text", "hi", {"exact": "seen 1"}),
        case("passed", "", NO_REFUND),
    )
    outcome = check(project, sys.executable, code, *cases, causes={"errored": reason})
    assert reason in outcome.run("errored")["gaps"][0]["reason"]
    check(project, sys.executable, code, case("passed", "hi", NO_REFUND), calls_complete=True)


def test_import_that_escapes_us_is_a_gap(project):
    code = "import sys\ndef agent(text):\n    sys.meta_path.reverse()\n    return through_pydantic_ai(text)"
    cases = case("errored", "billing", NO_REFUND), case("failed", "billing", NO_REFUND)
    check(project, sys.executable, code, *cases, causes={"errored": "loaded before ci-eval could watch it"})


def test_importing_is_no_gap(project):
    project.write("agents/__init__.py", "from . import lifecycle, run_context")
    project.write("agents/lifecycle.py", "")
    project.write("agents/run_context.py", "")
    code = "def agent(text):\n    import agents, pydantic_ai, langgraph.graph\n    return " + EMPTY
    assert check(project, sys.executable, code, case("passed", "x", "no_tools")).run("passed")["gaps"] == []


def test_one_frameworks_hooks_do_not_vouch_for_another(project):
    code = """
def fetch(order_id: str) -> str:
    "Ask another framework."
    return pydantic_ai().run_sync("billing").output

agent = langgraph(more_tools=[fetch])
"""
    code = UNWATCHABLE["could not watch"] + code
    cases = case("errored", "fetch", NO_REFUND), case("passed", "hi", NO_REFUND)
    check(project, sys.executable, code, *cases, causes={"errored": "could not watch"})


TYPED = """
import dataclasses
Seat = dataclasses.make_dataclass("Seat", [("row", int, 1)])

def move(seat):
    seat.row += 1
    return f"row {seat.row}"
"""
DECLARATIONS = {
    "context_schema": """
from langchain.tools import ToolRuntime
def fetch(order_id: str, runtime: ToolRuntime[Seat]):
    "Move."
    return move(runtime.context)
agent = langgraph(more_tools=[fetch], context_schema=Seat)
""",
    "deps_type": """
from pydantic_ai import RunContext
agent = pydantic_ai(deps_type=Seat)
@agent.tool
def fetch(context: RunContext[Seat], order_id: str):
    return move(context.deps)
""",
    "RunContextWrapper": """
from agents import RunContextWrapper, function_tool
@function_tool
def fetch(context: "RunContextWrapper[Seat]", order_id: str):
    return move(context.context)
agent = openai_agents().clone(tools=[fetch])
""",
    "Agent": """
from agents import Agent, RunContextWrapper, function_tool, handoff
@function_tool
def fetch(context: RunContextWrapper, order_id: str):
    return move(context.context)
agent = openai_agents().clone(tools=[fetch], handoffs=[handoff(Agent[Seat](name="seats"))])
""",
}


@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_typed_context_lasts_for_one_trial(project, python, declaration):
    def moves(*rows):
        return [("fetch", {"tool_called": "fetch", "result": f"row {row}"}) for row in rows]

    outcome = check(
        project,
        python,
        TYPED + DECLARATIONS[declaration],
        {**talk("passed/given", *moves(6, 7)), "context": {"row": 5}},
        talk("passed/empty", *moves(2, 3)),
        case("errored", "fetch", "succeeded", context={"seat": 5}),
    )
    assert "context.seat is not a field of Seat" in outcome.run("errored")["error"]


INTERRUPTED = """
import operator, threading
from typing import Annotated, Any, TypedDict
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import interrupt

class State(TypedDict):
    messages: Annotated[list, add_messages]
    steps: Annotated[list, operator.add]
    lock: Any

def prepare(state):
    assert agent.checkpointer is None
    return {"steps": ["prepared"], "lock": threading.Lock()}

def confirm(state):
    seat = interrupt("Which seat?")
    return {"messages": [("ai", f"{seat} after {len(state['steps'])} step, {len(state['messages'])} messages")]}

agent = StateGraph(State).add_sequence([prepare, confirm]).add_edge(START, "prepare").compile()
"""


def test_graph_with_no_checkpointer_resumes_and_keeps_only_its_messages(project, python):
    asks = "book", {"status": "waiting"}, {"exact": "Which seat?"}
    turns = (
        asks,
        ("14C", {"exact": "14C after 1 step, 1 messages"}),
        asks,
        ("2A", {"exact": "2A after 1 step, 3 messages"}),
    )
    check(project, python, INTERRUPTED, talk("passed", *turns))
