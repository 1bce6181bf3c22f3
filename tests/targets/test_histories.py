"""An input that is a list of messages reaches every target, and what it holds is never the trial's own doing."""

import copy
import json
import sys

import pytest
from support.histories import HISTORIES, PAST, REFUND, parts, user
from support.project import case, manifest
from support.server import completion

from ci_eval import evaluate

HISTORY = [*PAST, user("Thanks.")]
ANSWER = {"role": "assistant", "content": "Welcome."}
NOTHING_OLD = "no_tools", {"not_contains": "promise"}, {"exact": "Welcome.", "of": "said"}
EACH = pytest.mark.parametrize("history", [history for history, _ in HISTORIES.values()], ids=HISTORIES)


def reworded(messages):
    return [*messages[:-1], user("Answer from these documents.")]


@EACH
@pytest.mark.parametrize(
    "kept",
    [list, lambda m: [], lambda m: m[-1:], lambda m: m[1:], reworded, lambda m: [ANSWER | {"content": ""}, *m]],
    ids=["all", "none", "last", "trimmed", "reworded", "padded"],
)
def test_response_that_repeats_the_history(history, kept):
    def agent(messages):
        return {"messages": [*kept(messages), ANSWER]}

    evaluate(agent, history, NOTHING_OLD).assert_passes()
    assert evaluate(agent, history, [{"tool_called": "issue_refund"}]).verdict == "failed"


@EACH
@pytest.mark.parametrize("kept", [list, lambda m: [], lambda m: m[-1:], reworded], ids=["all", "none", "last", "new"])
def test_doing_the_same_again_counts(history, kept):
    result = evaluate(lambda messages: {"messages": [*kept(messages), *PAST[1:]]}, history, NOTHING_OLD)
    assert [check.passed for check in result.checks] == [False] * 3 and len(result.run.tool_calls) == 1


def test_response_that_repeats_the_history_without_any_message_of_the_user():
    def agent(messages):
        return {"messages": [*(message for message in messages if message["role"] != "user"), ANSWER]}

    evaluate(agent, HISTORY, NOTHING_OLD).assert_passes()
    assert evaluate(agent, HISTORY, [{"tool_called": "issue_refund"}]).verdict == "failed"


def test_words_and_call_that_end_the_history_count_when_they_come_again():
    acted = [PAST[1] | {"content": "One moment."}, PAST[2]]
    history = [PAST[0], *acted, user("Try again.")]
    result = evaluate(lambda messages: {"messages": [*acted, ANSWER]}, history, [{"tool_not_called": "issue_refund"}])
    assert result.verdict == "failed"


def test_call_that_is_made_again_before_a_new_answer_counts():
    result = evaluate(lambda messages: {"messages": [*PAST[1:-1], ANSWER]}, HISTORY, ["no_tools"])
    assert result.verdict == "failed"


def test_response_that_repeats_the_history_without_its_question():
    def agent(messages):
        return {"messages": [*messages[:-1], ANSWER]}

    evaluate(agent, HISTORY, NOTHING_OLD).assert_passes()
    assert evaluate(agent, HISTORY, [{"tool_called": "issue_refund"}]).verdict == "failed"


def test_call_made_before_the_question_is_reworded_counts():
    search = REFUND | {"id": "new", "function": {"name": "search", "arguments": "{}"}}
    found = [{"role": "assistant", "tool_calls": [search]}, {"role": "tool", "tool_call_id": "new", "content": "x"}]
    result = evaluate(lambda text: {"messages": [*PAST, *found, user("With x."), ANSWER]}, HISTORY, ["succeeded"])
    assert [call.name for call in result.run.tool_calls] == ["search"] and result.run.said == ["Welcome."]


def test_with_no_history_a_long_response_is_not_searched_at_each_message(monkeypatch):
    searches = []
    monkeypatch.setattr("ci_eval.formats.earlier.History.among", lambda *arguments: searches.append(1) or [])
    result = evaluate(lambda text: {"messages": PAST * 50}, "Something else.", ["succeeded"])
    assert len(result.run.tool_calls) == 50 and searches == []


AGENTS = """
    import json, sys

    def alone(input):
        return json.dumps(input)

    def both(input, messages):
        return json.dumps([input, messages])

    def make():
        return alone

    if __name__ == "__main__":
        print("got", sys.stdin.read())
"""


@pytest.mark.parametrize(
    ("target", "got"),
    [
        ({"python": "app:alone"}, HISTORY),
        ({"python": "app:both"}, ["Thanks.", HISTORY]),
        ({"python": "app:make", "factory": True}, HISTORY),
        ({"command": [sys.executable, "app.py"]}, HISTORY),
    ],
    ids=["function", "messages", "factory", "command"],
)
def test_program_gets_it(project, target, got):
    project.write("app.py", AGENTS)
    outcome = project.check(manifest(case("a", HISTORY, "succeeded"), target=target))
    assert json.loads(outcome.run("a")["reply"].removeprefix("got")) == got


def test_command_gets_it_in_the_envelope(project):
    project.write("app.py", AGENTS)
    target = {"command": [sys.executable, "app.py"], "stdin": "json"}
    got = json.loads(project.check(manifest(case("a", HISTORY, "succeeded"), target=target)).run("a")["reply"][3:])
    assert (got["input"], got["messages"]) == ("Thanks.", HISTORY)


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        (None, {"input": "Thanks.", "messages": HISTORY}),
        ({"q": "{{ input }}"}, {"q": HISTORY}),
        ({"q": "{{ input }}", "all": "{{ messages }}"}, {"q": "Thanks.", "all": HISTORY}),
    ],
)
def test_server_gets_it(project, serve, body, sent):
    server = serve(lambda request: {"messages": [*HISTORY, ANSWER]})
    target = {"http": server.url} | ({"body": body} if body else {})
    assert project.check(manifest(case("a", HISTORY, *NOTHING_OLD), target=target)).code == 0
    assert sent.items() <= server.requests[0].json.items()


def test_chat_keeps_its_system_prompt(project, serve):
    server, history = serve(lambda request: completion("Welcome.")), HISTORIES["system"][0]
    target = {"chat": "m", "base_url": server.url, "system": "Be brief."}
    assert project.check(manifest(case("a", history, *NOTHING_OLD), target=target)).code == 0
    assert server.requests[0].json["messages"] == [{"role": "system", "content": "Be brief."}, *history]


def test_recording_that_holds_it(project):
    lines = [{"id": id, "messages": [*history, ANSWER]} for id, (history, _) in HISTORIES.items()]
    project.write_lines("said.jsonl", lines)
    cases = [case(id, history, *NOTHING_OLD) for id, (history, _) in HISTORIES.items()]
    assert set(project.check(manifest(*cases, target={"recorded": "said.jsonl"})).verdicts.values()) == {"passed"}


@pytest.mark.parametrize("of", [{}, {"of": "reply"}])
def test_judge_sees_it_as_history(of):
    prompts = []

    def judge(prompt):
        prompts.append(prompt)
        return {"score": 1, "reason": "fine"}

    evaluate(lambda text: "Welcome.", HISTORY, [{"judge": "Is polite.", **of}], judge=judge).assert_passes()
    [line] = [line for line in prompts[0].splitlines() if "I promise." in line]
    assert line.startswith("input (a history that the agent was given")


def test_evaluate_keeps_the_input_from_an_agent_that_changes_its_messages():
    def agent(messages):
        messages[-1]["content"][0]["text"] = "spoiled"
        return "ok"

    history = [*PAST, user(parts("Thanks."))]
    assert evaluate(agent, copy.deepcopy(history), ["succeeded"]).run.input == history


def test_long_conversation_whose_agent_changes_its_messages(project):
    project.write(
        "app.py",
        """
        import json

        def agent(text, messages):
            seen = json.dumps(messages)
            messages[4]["content"][0]["text"] = messages[0]["content"] = "spoiled"
            del messages[1:3]
            return seen if text == "last" else "ok"
        """,
    )
    opening, inputs = [*PAST, user(parts("Thanks."))], [*map(str, range(40)), "last"]
    talk = {"turns": [{"input": said} for said in (opening, *inputs)], "checks": ["succeeded"]}
    outcome = project.check(
        manifest({"id": "a"} | talk, {"id": "b"} | talk, target={"python": "app:agent"}, concurrency=1)
    )
    later = [message for said in inputs for message in ({"role": "assistant", "content": "ok"}, user(said))]
    assert json.loads(outcome.run("a")["reply"]) == json.loads(outcome.run("b")["reply"]) == opening + later


def test_python_path_is_relative_to_the_manifest(project):
    project.write("src/shop.py", "def answer(text): return 'ok'\nif __name__ == '__main__': print('ok')")
    for name, target in {"a": {"python": "shop:answer"}, "b": {"command": [sys.executable, "-m", "shop"]}}.items():
        content = manifest(case(name, "x", {"exact": "ok"}), target=target | {"env": {"PYTHONPATH": "../src"}})
        project.write(f"evals/{name}.evals.yaml", content)
    (elsewhere := project.root / "far/away").mkdir(parents=True)
    outcome = project.cli("check", "../../evals", cwd=elsewhere)
    assert outcome.code == 0, outcome.output
