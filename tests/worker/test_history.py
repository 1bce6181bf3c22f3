"""A list of messages as the input of each framework's agent, at its newest and oldest release."""

from pathlib import Path

import pytest
from support.histories import HISTORIES, PAST, RETOLD, user
from support.project import case, manifest
from worker import history_agents

from ci_eval import evaluate

OWN = "system:Be brief."


@pytest.mark.parametrize("build", ["langgraph", "pydantic_ai", "openai_agents"])
def test_model_gets_the_history_and_its_own_prompt(project, python, build):
    project.write("app.py", Path(history_agents.__file__).read_bytes())
    cases = [
        case(f"passed/{name}", history, {"exact": f"{OWN}|{retold}"}, "no_tools")
        for name, (history, retold) in HISTORIES.items()
    ]
    first = f"{OWN}|{RETOLD}|user:Thanks."
    turns = [{"input": [*PAST, user("Thanks.")]}, {"input": "Bye."}]
    cases.append({"id": "passed/on", "turns": turns, "checks": [{"exact": f"{first}|assistant:{first}|user:Bye."}]})
    target = {"python": f"app:{build}", "factory": True, "interpreter": python}
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    outcome.assert_ids_are_verdicts()
    for name in HISTORIES:
        assert [entry["role"] for entry in outcome.run(f"passed/{name}")["transcript"]] == ["user", "assistant"]


@pytest.mark.parametrize("build", [history_agents.pydantic_ai, history_agents.openai_agents])
@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "tool", "tool_call_id": "lost", "content": "done"}, "no `tool_call_id` that a call has"),
        ({"role": "assistant", "tool_calls": [{"name": "refund"}]}, "needs an `id`"),
        ({"role": "assistant", "content": [{"type": "tool_use", "name": "refund"}]}, 'the type "tool_use"'),
    ],
)
def test_history_that_cannot_be_sent_says_why(build, message, cause):
    result = evaluate(build(), [user("Hello."), message, user("Well?")], ["no_tools"])
    assert result.verdict == "errored" and cause in result.run.error


def test_graph_that_rewords_the_question():
    from langchain.agents.middleware import before_model

    @before_model
    def add_documents(state, runtime):
        last = state["messages"][-1]
        return {"messages": [last.model_copy(update={"content": f"Given these documents: {last.content}"})]}

    result = evaluate(history_agents.langgraph(middleware=[add_documents]), [*PAST, user("Thanks.")], ["no_tools"])
    result.assert_passes()
    assert len(result.run.said) == 1
