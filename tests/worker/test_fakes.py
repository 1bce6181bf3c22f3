"""A faked tool's real function never runs. Each real one notes its runs in the file that REAL_RUNS names."""

import asyncio
import sys
import threading
from pathlib import Path

import pytest
from support.model import scripted
from support.project import case, manifest
from worker import framework_agents as agents
from worker.pipe import Pipe
from worker.test_releases import UNWATCHABLE, talk

from ci_eval import aevaluate, evaluate
from ci_eval.worker.faking.names import may_mean

FRAMEWORKS = ["langgraph", "pydantic_ai", "openai_agents"]
FAKE = {"returns": "faked"}
REFUND = {"issue_refund": FAKE}


@pytest.fixture(autouse=True)
def real_runs(project, monkeypatch):
    for name in "framework_agents.py", "faked_agents.py", "shop_server.py":
        project.write(name, Path(__file__).with_name(name).read_bytes())
    monkeypatch.setenv("REAL_RUNS", str(project.write("real.log", "")))
    return lambda: project.read("real.log").split()


def got(name, result="faked"):
    return {"tool_called": name, "result": result, "times": 1}


def faked(id, said, name="issue_refund", **keys):
    return case(f"passed/{id}", said, got(name), fakes={name: FAKE}, **keys)


def stopped(id, said, name, **keys):
    return case(f"errored/{id}", said, "succeeded", fakes={name: FAKE}, **keys)


def approved(id, name, **keys):
    return {**talk(f"passed/{id}", (name, {"status": "waiting"}), (True, got(name))), "fakes": {name: FAKE}, **keys}


BUSY = "issue_refund", {"tool_called": "issue_refund", "failed": True, "times": 1}
COMMON = [
    *(faked(said, said) for said in ("issue_refund", "billing", "on_thread", "later")),
    faked("agent-as-tool", "billing", "billing"),
    faked("async", "notify", "notify", context="async"),
    case(
        "passed/arguments", "issue_refund", got("issue_refund"), fakes={"issue_refund": {"with": agents.ORDER, **FAKE}}
    ),
    {**talk("passed/raises", BUSY, BUSY, BUSY), "fakes": {"issue_refund": {"raises": "busy"}}},
    {
        **talk(
            "passed/mcp",
            ("cancel", got("cancel")),
            ("track", {"tool_called": "track", "failed": False}, {"tool_not_called": "cancel"}),
        ),
        "fakes": {"cancel": FAKE},
        "context": "mcp",
    },
    stopped("slip", "billing", "issue_refnd"),
    stopped("namespace", "issue_refund", "mcp__shop__issue_refund"),
    stopped("hosted", "issue_refund", "web_search", context="hosted"),
    stopped("hosted-server", "issue_refund", "pay", context="server"),
]
OWN = {
    "langgraph": [approved("approval", "approved_refund"), faked("subclass", "own", "own")],
    "pydantic_ai": [
        approved("approval", "approved_refund"),
        approved("toolset-approval", "issue_refund", context="approval"),
        faked("own-toolset", "own", "own"),
        faked("prefixed", "shop_cancel", "shop_cancel", context="mcp"),
        faked("renamed", "void", "void", context="renamed"),
        stopped("former-name", "void", "notify", context="renamed"),
        faked("output", "final_result", context="output"),
    ],
    "openai_agents": [stopped("handoff", "hi", "transfer_to_researcher", context="hosted")],
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_real_tool_runs_only_in_the_trial_without_fakes(project, python, real_runs, framework):
    cases = [*COMMON, *OWN[framework], case("passed/real", "issue_refund", got("issue_refund", "refunded"))]
    if framework == "openai_agents" and python == sys.executable:
        cases.append(approved("approval", "approved_refund"))
    target = {"python": f"faked_agents:{framework}", "factory": True, "interpreter": python}
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    outcome.assert_ids_are_verdicts(
        {"errored/namespace": "about to run for real", "errored/hosted-server": "cannot be faked"}
    )
    assert real_runs() == ["issue_refund"]
    assert all("busy" in call["error"] for call in outcome.run("passed/raises")["tool_calls"])
    assert "name the fake issue_refund" in outcome.run("errored/slip")["error"]
    assert "cannot be faked" in outcome.run("errored/hosted")["error"]
    assert outcome.run("errored/hosted")["tool_calls"] == []


@pytest.mark.parametrize("function", [name for name in vars(agents) if name.startswith("through_")])
def test_function_agent(function, real_runs):
    agents.pydantic_ai()  # One framework must have been imported.
    run = evaluate(getattr(agents, function), "billing", ["succeeded"], fakes=REFUND).run
    assert [(call.name, call.result) for call in run.tool_calls[1:]] == [("issue_refund", "faked")]
    assert real_runs() == []


LATE = """
import agents
from framework_agents import *

def answer(text=None):
    from langchain_core.tools import tool

    return tool(issue_refund).invoke(ORDER)
"""


def test_framework_imported_during_the_turn(project, python, real_runs):
    project.write("app.py", LATE)
    with Pipe(project.root, "app:answer", python=python) as pipe:
        pipe.begin("issue_refund")
        assert pipe.ask(input="hi") == ("value", "faked")
        pipe.ask(input="hi", fake='{"raises": "busy"}')
        assert [seen["name"] for seen in pipe.seen if seen["kind"] == "failure"] == ["issue_refund"]
        assert [seen["value"] for seen in pipe.seen if seen["kind"] == "end"] == ["busy"]
        assert real_runs() == []
        assert (pipe.hook("app:answer"), pipe.seen) == (("value", "refunded"), [])
        assert "could not answer" in pipe.ask(input="hi", fake="{}")[1]
    assert real_runs() == ["issue_refund"]


def test_fake_that_raises_fails_a_call_that_no_model_asked_for(real_runs):
    tool, fakes = refund_tool(), {"issue_refund": {"raises": "busy"}}
    run = evaluate(lambda text: tool.invoke(agents.ORDER), "hi", ["succeeded"], fakes=fakes).run
    assert [(call.name, call.error) for call in run.tool_calls] == [("issue_refund", "busy")]
    assert real_runs() == []


@pytest.mark.parametrize("reason", UNWATCHABLE)
def test_release_that_cannot_be_watched_cannot_be_faked(project, reason):
    project.write("app.py", f"from framework_agents import *\n{UNWATCHABLE[reason]}\nagent = pydantic_ai()")
    with Pipe(project.root, "app:agent") as pipe:
        kind, text = pipe.begin("issue_refund")
    assert kind == "error" and "cannot be faked" in text and reason in text


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_concurrent_trials_keep_their_own_fakes(framework, real_runs):
    agent = getattr(agents, framework)()

    def trial(result):
        fakes = {} if result == "refunded" else {"fakes": {"issue_refund": {"returns": result}}}
        return aevaluate(agent, "billing", [got("issue_refund", result)], **fakes)

    async def together():
        return await asyncio.gather(*map(trial, ["a", "refunded", "b", "c", "refunded", "d"]))

    for result in asyncio.run(together()):
        result.assert_passes()
    assert real_runs() == ["issue_refund"] * 2


def refund_tool():
    from langchain_core.tools import tool

    return tool(agents.issue_refund)


def test_thread_that_wakes_after_its_trial_is_refused(real_runs):
    tool, wake, errors = refund_tool(), threading.Event(), []

    def late():
        wake.wait()
        try:
            tool.invoke(agents.ORDER)
        except Exception as error:
            errors.append(str(error))

    thread = threading.Thread(target=late)
    evaluate(lambda text: thread.start() or "ok", "hi", ["succeeded"], fakes=REFUND).assert_passes()
    wake.set()
    thread.join()
    assert "no turn of its trial was running" in errors[0] and real_runs() == []
    assert tool.invoke(agents.ORDER) == "refunded"


def test_thread_that_may_serve_either_trial_is_refused(real_runs):
    tool, both = refund_tool(), threading.Barrier(2)

    def work():
        with pytest.raises(Exception, match="trial is not known"):
            tool.invoke(agents.ORDER)

    def agent(text):
        both.wait()
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        both.wait()
        return "ok"

    async def together():
        return await asyncio.gather(
            aevaluate(agent, "a", ["succeeded"], fakes=REFUND), aevaluate(agent, "b", ["succeeded"])
        )

    assert [result.verdict for result in asyncio.run(together())] == ["errored"] * 2 and real_runs() == []


def test_tool_that_the_agent_would_run_by_hand(real_runs):
    graph = agents.langgraph(more_tools=[{"type": "function", "function": {"name": "charge_card"}}])
    assert "runs it by hand" in evaluate(graph, "billing", ["succeeded"], fakes={"charge_card": FAKE}).run.error
    assert real_runs() == []


def test_run_method_kept_from_before_the_trial(project, real_runs):
    code = "from framework_agents import *\nfrom langchain_core.tools import tool\nrun = tool(issue_refund).run"
    project.write("app.py", f"{code}\nanswer = lambda text: run(ORDER)")
    with Pipe(project.root, "app:answer") as pipe:
        pipe.begin("issue_refund")
        assert "kept its `run` method" in pipe.ask(input="hi")[1]
    assert real_runs() == []


def test_toolset_whose_method_is_from_a_mixin(real_runs):
    from pydantic_ai.toolsets import FunctionToolset

    class Direct:
        async def call_tool(self, name, tool_args, ctx, tool):
            return agents.issue_refund(**tool_args)

    toolset = type("Mixed", (Direct, FunctionToolset), {})([agents.issue_refund])
    evaluate(
        agents.pydantic_ai(toolsets=[toolset]), "issue_refund", [got("issue_refund")], fakes=REFUND
    ).assert_passes()
    assert real_runs() == []


def test_agent_that_lists_its_tools_itself(real_runs):
    from agents import Agent, function_tool

    agent = Agent(name="own", model=agents.openai_agents().model)

    async def tools(context):
        return [function_tool(agents.issue_refund)]

    agent.get_all_tools = tools
    assert not evaluate(agent, "issue_refund", ["succeeded"], fakes=REFUND).passed and real_runs() == []


@pytest.mark.parametrize(
    "tool",
    ["sendEmail", "email_send", "send_emial", "send_emails", "mail_send_email", "a.send_email", "send_email_now"],
)
def test_near_names(tool):
    assert may_mean("send_email", tool)


@pytest.mark.parametrize("tool", ["unsend_email", "send_emailer_log", "delete_email", "send_sms"])
def test_other_names(tool):
    assert not may_mean("send_email", tool)


def test_a_tool_that_was_made_at_import_is_faked_in_every_worker(project, serve):
    project.write(
        "mailer.py",
        f"""
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI

        def lookup_order(order: str) -> str:
            "Find an order."
            return "real"

        agent = create_agent(ChatOpenAI(model="m", base_url="{serve(scripted).url}", api_key="x"), [lookup_order])
        """,
    )
    cases = [faked(str(n), f"lookup_order {n}", "lookup_order") for n in range(3)]
    project.check(manifest(*cases, target={"python": "mailer:agent"})).assert_ids_are_verdicts()
