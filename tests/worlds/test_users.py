"""A simulator plays the user."""

import json

import pytest
from support.project import case, manifest
from support.server import completion
from support.worlds import NOTHING, shop

GO_ON = {"say": "more", "done": False}
END = {"say": "", "done": True}
YES = {"say": "yes", "done": True}
BUSY = 429, {"error": {"message": "busy"}}, {"Retry-After": "0"}


def talk(id="a", *checks, **keys):
    return {"id": id, "user": "Ask.", "checks": list(checks) or ["succeeded"], **keys}


def inputs(outcome, id="a"):
    return [turn["input"] for turn in outcome.run(id)["turns"]]


@pytest.fixture
def simulator(serve):
    """A model that gives these answers in turn, and the last for ever."""

    def start(*answers, **keys):
        waiting = list(answers)

        def answer(request):
            start.prompts.append(request.json["messages"][-1]["content"])
            found = waiting.pop(0) if waiting[1:] else waiting[0]
            return found if found is BUSY else completion(found if isinstance(found, str) else json.dumps(found))

        return {"chat": "m", "base_url": serve(answer).url, "retries": 1, **keys}

    start.prompts = []
    return start


def test_it_sees_only_what_a_user_would(project, simulator, serve):
    def model(request):
        if request.json["messages"][-1]["role"] == "user":
            return completion(calls=[("HIDDEN_tool", {"a": "HIDDEN"})])
        return completion('<think>HIDDEN</think>Sure.\nyou: {"say": "", "done": true}')

    tools = [{"name": "HIDDEN_tool", "returns": "HIDDEN"}]
    target = {"chat": "m", "base_url": serve(model).url, "system": "HIDDEN", "tools": tools}
    one = talk("a", {"not_contains": "HIDDEN_check"}, input="Hello", context="HIDDEN", description="HIDDEN")
    outcome = project.check(manifest(one, target=target, simulator=simulator(YES)))
    [prompt] = simulator.prompts
    assert outcome.code == 0 and "HIDDEN" not in prompt and '"Ask."' in prompt
    assert [line[:12] for line in prompt.splitlines() if line.startswith(("you:", "agent:"))] == [
        'you: "Hello"',
        'agent: "Sure',
    ]


@pytest.mark.parametrize(
    ("answers", "keys", "sent", "verdict"),
    [
        ([GO_ON, GO_ON, END], {}, ["more"] * 2, "passed"),
        ([GO_ON, YES], {}, ["more", "yes"], "passed"),
        ([YES], {}, ["yes", "yes"], "passed"),
        ([GO_ON, END, YES], {}, ["more", "yes"], "passed"),
        ([GO_ON, END], {"input": "hello"}, ["hello", "more"], "passed"),
        ([YES], {"input": "hello"}, ["hello", "yes"], "passed"),
        (["Hmm.", GO_ON, "```json\n" + json.dumps(YES) + "\n```"], {}, ["more", "yes"], "passed"),
        ([END, GO_ON, YES], {}, ["more", "yes"], "passed"),
        ([BUSY, GO_ON, BUSY, YES], {}, ["more", "yes"], "passed"),
        ([GO_ON, YES | {"approve": False}], {}, ["more", "yes"], "passed"),
        ([GO_ON, END], {"user": {"instructions": "Ask.", "max_turns": 1}}, ["more"], "passed"),
        ([GO_ON], {"user": {"instructions": "Ask.", "max_turns": 2}}, ["more"] * 2, "failed"),
        ([GO_ON, GO_ON, END], {"user": {"instructions": "Ask.", "max_turns": 2}}, ["more"] * 2, "passed"),
        ([GO_ON, {"say": "yes", "done": True}], {"user": {"instructions": "Ask.", "max_turns": 1}}, ["more"], "failed"),
    ],
)
def test_conversations(project, simulator, answers, keys, sent, verdict):
    outcome = project.check(manifest(talk(**keys), simulator=simulator(*answers)))
    assert (inputs(outcome), outcome.verdicts) == (sent, {"a": verdict})
    assert outcome.run("a")["status"] == ("completed" if verdict == "passed" else "truncated")
    asked = len(simulator.prompts)
    assert project.check(None, "--replay", "report.json", report="again.json").verdicts == outcome.verdicts
    assert len(simulator.prompts) == asked


@pytest.mark.parametrize("answers", [["Hmm."], [END], [GO_ON, END], [YES, END], [GO_ON, "Hmm."], [BUSY], [GO_ON, BUSY]])
@pytest.mark.parametrize("flags", [[], ["--as-baseline"]])
def test_a_simulator_that_fails_is_no_verdict(project, simulator, answers, flags):
    outcome = project.check(
        manifest(talk(), simulator=simulator(*answers), pass_rate="baseline", concurrency=1), *flags
    )
    assert outcome.code == 2 and "simulator" in outcome.output
    assert not {"passed", "failed"} & set(outcome.verdicts.values())


GUARDED = """
    def agent(input, messages):
        asked = sum(message["role"] == "user" for message in messages)
        if asked <= messages[0]["content"].count("Refund"):
            call = {"name": "refund", "arguments": {"order": f"Z{asked}"}, "pending": True}
            return {"reply": "Which card?" * ("card" in messages[0]["content"]), "tool_calls": [call]}
        return {"reply": "Done.", "tool_calls": []}
"""
APPROVE = {"say": "Yes.", "approve": True, "done": True}


@pytest.mark.parametrize(
    ("opening", "answers", "sent"),
    [
        ("Refund", [APPROVE], [True]),
        ("Refund", [APPROVE | {"approve": False}], [False]),
        ("Refund", [{"approve": True}, END], [True]),
        ("Refund", [YES, APPROVE], [True]),
        ("Refund", [APPROVE | {"approve": "false"}, APPROVE], [True]),
        ("Refund", [APPROVE | {"approve": None}, APPROVE], [True]),
        ("Refund, Refund", [APPROVE], [True, True]),
        ("Refund my card", [{"approve": None, "say": "Visa", "done": True}], ["Visa"]),
    ],
)
def test_it_is_shown_a_call_that_awaits_approval(project, simulator, opening, answers, sent):
    project.write("guarded.py", GUARDED)
    suite = manifest(talk(input=opening), target={"python": "guarded:agent"}, simulator=simulator(*answers))
    outcome = project.check(suite)
    assert (outcome.code, inputs(outcome)) == (0, [opening, *sent])
    assert all(word in simulator.prompts[0] for word in ("refund", "Z1", '"approve"'))


def test_a_user_who_neither_approves_nor_declines_is_an_outage(project, simulator):
    project.write("guarded.py", GUARDED)
    suite = manifest(talk(input="Refund"), target={"python": "guarded:agent"}, simulator=simulator(YES))
    outcome = project.check(suite)
    assert outcome.code == 2 and "simulator" in outcome.output


@pytest.mark.parametrize(("role", "one"), [("simulator", talk()), ("judge", case("a", "ok", {"judge": "Is fine."}))])
def test_an_outage_blames_the_one_that_had_it(project, role, one):
    project.write("down.py", "from shop import Busy\ndef speak(prompt): raise Busy('slow down')")
    outcome = project.check(manifest(one, **{role: {"python": "down:speak", "retries": 1}}))
    assert f"The {role} failed: Busy" in outcome.output and "The agent failed" not in outcome.output


def test_a_forbidden_change_is_kept_when_the_simulator_fails(project, simulator):
    speaker = simulator({"say": "s['n'] = 1", "done": False}, BUSY)
    [trial] = project.check(shop(talk("a", NOTHING), simulator=speaker)).cases["a"]["trials"]
    assert not trial.get("outage") and any(check["name"] == "changes" and check["always"] for check in trial["checks"])


def test_a_simulator_that_fails_on_one_case_makes_it_an_error(project):
    project.write(
        "picky.py",
        """
        def speak(prompt):
            is_easy = "Confuse" not in prompt
            return {"say": "ok", "done": is_easy} if is_easy or "you:" not in prompt else "Hmm."
        """,
    )
    cases = talk("errored", user="Confuse."), talk("passed")
    outcome = project.check(manifest(*cases, simulator={"python": "picky:speak", "retries": 1}, concurrency=1))
    outcome.assert_ids_are_verdicts()
    assert "The simulator gave no usable answer" in outcome.stdout
    assert project.check(None, "--replay", "report.json", report="again.json").verdicts == outcome.verdicts


def test_the_world_is_torn_down_when_the_simulator_fails(project, simulator):
    outcome = project.check(shop(talk("a", NOTHING), simulator=simulator({"say": "1", "done": False}, BUSY)))
    steps = project.read("steps").split()
    assert outcome.code == 2 and steps.count("setup") == steps.count("teardown") > 0


def test_a_crash_ends_the_conversation(project, simulator):
    suite = manifest(
        talk("errored"), target={"python": "agent:do"}, simulator=simulator({"say": "1 / 0", "done": False})
    )
    project.check(suite).assert_ids_are_verdicts()
    assert len(simulator.prompts) == 1


def test_an_outage_of_the_agent_starts_the_conversation_again(project, simulator):
    lines = [{"say": "s['n'] += 1", "done": False}, {"say": "be_busy_once()", "done": True}]
    outcome = project.check(shop(talk("passed", {"changes": {"n": 1}}), simulator=simulator(*lines, *lines)))
    outcome.assert_ids_are_verdicts()
    assert ["You speak first" in prompt for prompt in simulator.prompts] == [True, False] * 2


def test_its_tokens_are_counted_apart(project, simulator, serve):
    target = {"chat": "m", "base_url": serve(lambda request: completion("ok")).url}
    priced = simulator(GO_ON, YES, price={"input": 1000, "output": 0})
    outcome = project.check(manifest(talk("a", {"max_total_tokens": 30}), target=target, simulator=priced))
    [trial] = outcome.cases["a"]["trials"]
    assert outcome.code == 0 and trial["simulator_usage"] == {"input_tokens": 20, "output_tokens": 10}
    assert trial["simulator_cost"] == 0.02 and not trial.get("judge_usage")


@pytest.mark.parametrize("cap", [["--max-calls", "4"], ["--max-cost", "0.015"]])
def test_it_counts_towards_the_caps(project, simulator, serve, cap):
    target = {"chat": "m", "base_url": serve(lambda request: completion("ok")).url, "price": {"input": 0, "output": 0}}
    priced = simulator(GO_ON, YES, GO_ON, YES, price={"input": 1000, "output": 0})
    outcome = project.check(manifest(talk("a"), talk("b"), target=target, simulator=priced, concurrency=1), *cap)
    assert outcome.code == 2 and cap[0] in outcome.output and len(simulator.prompts) == 2


def test_stored_answers_stand_in_for_it(project, simulator):
    suite = manifest(talk(), simulator=simulator(GO_ON, YES), reuse=True)
    assert project.check(suite, "--as-baseline", report="base.json").code == 0
    assert project.check(None, "--baseline", "base.json").code == 0 and len(simulator.prompts) == 2


def test_rows_fill_the_user(project, simulator):
    project.write("rows.csv", "goal,turns\nCancel it,1\n")
    user = {"instructions": "You want: {{ goal }}", "max_turns": "{{ turns | json }}"}
    outcome = project.check(manifest(talk(user=user, dataset="rows.csv"), simulator=simulator(GO_ON)))
    assert inputs(outcome, "a/1") == ["more"] and "You want: Cancel it" in simulator.prompts[0]


@pytest.mark.parametrize(
    ("suite", "cause"),
    [
        (manifest(talk()), "needs a `simulator`"),
        (manifest(talk(turns=[{"input": "a"}]), simulator={"python": "agent:echo"}), "in place of `turns`"),
        (manifest(talk(user=""), simulator={"python": "agent:echo"}), "user"),
        (manifest(talk(), simulator={"python": "agent:missing"}), "cannot load agent:missing"),
        (manifest(talk(), simulator={"chat": "m", "base_url": "${NOT_SET_ANYWHERE}"}), "NOT_SET_ANYWHERE"),
    ],
)
def test_mistakes(project, suite, cause):
    outcome = project.check(suite)
    assert outcome.code == 2 and "evals.yaml:" in outcome.output and cause in outcome.output


def test_a_simulator_is_not_started_for_other_cases(project):
    assert project.check(manifest(case("a", "ok", "succeeded"), simulator={"python": "agent:missing"})).code == 0
