import asyncio
import dataclasses
import datetime
import subprocess
import sys
import threading

import pytest

from ci_eval import aevaluate, evaluate, record_tool_call


def test_failure_lists_every_gate_and_masks_secrets(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "abcdefgh12345678")
    result = evaluate(lambda text: "no abcdefgh12345678", "Refund", [{"contains": "30 days"}, {"exact": "yes"}, "json"])
    assert not result and not result.passed and len(result.checks) == 3
    with pytest.raises(AssertionError, match=r"(?s)30 days.*exact.*JSON.*input: Refund.*reply: no \*\*\*") as raised:
        result.assert_passes()
    assert "abcdefgh" not in str(raised.value)


def test_crash_keeps_its_calls_and_its_traceback():
    def agent(text):
        record_tool_call("refund", {"on": datetime.date(2024, 5, 20)})
        raise KeyError("order")

    result = evaluate(agent, "x", [{"status": "error"}])
    assert (result.verdict, result.run.tool_calls[0].arguments) == ("errored", {"on": "2024-05-20"})
    with pytest.raises(AssertionError) as raised:
        result.assert_passes()
    assert isinstance(raised.value.__cause__, KeyError)


def test_recording_outside_an_eval_does_nothing():
    record_tool_call("refund")
    assert evaluate(str, "x", ["no_tools"], calls_complete=True).passed


def test_what_a_function_may_declare_and_return():
    @dataclasses.dataclass
    class Decision:
        days: int

    async def words(text):
        for word in "a", "b":
            yield word

    assert evaluate(
        lambda text, context: Decision(context), "x", [{"json_path": "days", "equals": 3}], context=3
    ).passed
    assert evaluate(lambda messages: messages[0]["content"], "x", [{"exact": "x"}]).passed
    assert evaluate(lambda session_id, text: text, "x", [{"exact": "x"}]).passed
    assert evaluate(words, "x", [{"exact": "ab"}]).passed
    assert "no JSON form" in evaluate(lambda text: object(), "x", [{"not_contains": "y"}]).run.error


def test_order_between_recorded_and_shown_calls_is_unknown():
    def agent(text):
        record_tool_call("refund")
        return {"reply": "ok", "tool_calls": ["verify"]}

    for check in {"tool_not_called": "refund", "before": "verify"}, {"tool_order": ["verify", "refund"]}:
        assert evaluate(agent, "x", [check]).verdict == "errored"


def test_concurrent_evals_keep_their_calls_apart_on_the_callers_loop():
    async def main():
        everyone, loop = asyncio.Barrier(40), asyncio.get_running_loop()

        async def agent(name):
            await everyone.wait()
            record_tool_call(name)
            return str(asyncio.get_running_loop() is loop)

        checks = [[{"exact": "True"}, {"only_tools": [f"t{n}"]}, {"tool_called": f"t{n}"}] for n in range(40)]
        return await asyncio.gather(*(aevaluate(agent, f"t{n}", checks[n], calls_complete=True) for n in range(40)))

    assert all(asyncio.run(main()))


def test_call_that_could_be_anyones_leaves_all_incomplete():
    both = threading.Barrier(2)

    def agent(text):
        both.wait()
        thread = threading.Thread(target=record_tool_call, args=("refund",))
        thread.start()
        thread.join()
        both.wait()
        return "ok"

    async def main():
        return await asyncio.gather(*(aevaluate(agent, "x", ["no_tools"], calls_complete=True) for _ in range(2)))

    assert [result.verdict for result in asyncio.run(main())] == ["errored", "errored"]


def test_async_agent_inside_a_loop_names_aevaluate():
    async def agent(text):
        return text

    async def main():
        return evaluate(agent, "x", [{"exact": "x"}])

    assert "aevaluate" in asyncio.run(main()).run.error


@pytest.mark.parametrize(
    ("checks", "cause"), [([], "empty"), ([{"contians": "a"}], '"contains"'), ([{"judge": "a"}], "judge=")]
)
def test_mistake_is_raised_before_the_call(checks, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(lambda text: pytest.fail("called"), "x", checks)


def test_call_recorded_as_pending_stays_pending():
    def agent(text):
        record_tool_call("refund", pending=True)
        return {"reply": "", "status": "waiting"}

    assert evaluate(agent, "x", [{"status": "waiting"}]).run.tool_calls[0].pending


def customer(prompt):
    return {"say": "Yes", "done": True} if "Sure?" in prompt else {"say": "Cancel it", "done": False}


def test_a_simulated_user_changes_the_state():
    order = {"status": "open"}

    def agent(text):
        order.update({"status": "cancelled"} if text == "Yes" else {})
        return "Done." if text == "Yes" else "Sure?"

    options = {"user": "Cancel.", "simulator": customer, "state": lambda: order}
    assert 'status: "open" → "cancelled"' in repr(evaluate(agent, checks=[{"changes": {}}], **options))
    order["status"] = "open"
    result = evaluate(agent, "Hello", [{"changes": {"status": "cancelled"}}], **options)
    assert result.passed and [turn.input for turn in result.run.turns] == ["Hello", "Yes"]


def test_async_agent_simulator_and_state_share_the_loop():
    loops, heard = set(), []

    def on_loop(function):
        async def call(text=""):
            loops.add(asyncio.get_running_loop())
            return function(text)

        return call

    agent, state = on_loop(lambda text: heard.append(text) or "Sure?"), on_loop(lambda _: {"heard": heard})
    checks = [{"changes": {"heard": ["Cancel it", "Yes"]}}]
    asyncio.run(
        aevaluate(agent, checks=checks, user="Cancel.", simulator=on_loop(customer), state=state)
    ).assert_passes()
    assert len(loops) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"state": lambda: 1 / 0},
        {"state": lambda: None},
        {"user": "Ask.", "simulator": lambda prompt: "Hmm."},
    ],
)
def test_the_agent_does_not_act_when_its_world_is_broken(options):
    heard = []
    assert evaluate(heard.append, None if "user" in options else "x", ["no_reply"], **options).verdict == "errored"
    assert not heard


def test_the_agent_does_not_act_when_nothing_could_answer_for_a_fake():
    """In a new interpreter, since another test may have imported a framework into this one."""
    code = "print(evaluate(print, 'acted', ['no_reply'], fakes={'send': {'returns': 1}}).verdict)"
    command = [sys.executable, "-c", f"from ci_eval import evaluate; {code}"]
    assert subprocess.check_output(command, text=True) == "errored\n"


@pytest.mark.parametrize(
    ("checks", "options", "cause"),
    [
        ([{"changes": {}}], {}, "needs state="),
        (["json"], {"state": {"n": 1}}, "takes a function"),
        (["json"], {"user": "Ask."}, "needs simulator="),
        (["json"], {"user": "", "simulator": customer}, "empty|blank"),
        (["json"], {"fakes": {"send": {}}}, "`returns` or `raises`"),
        (["json"], {"simulater": customer}, 'Did you mean "simulator"'),
    ],
)
def test_mistakes_in_a_world(checks, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        evaluate(str, "x", checks, **options)


def test_fakes_last_for_one_call():
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    sent = []

    def send() -> str:
        sent.append(1)
        return "real"

    agent = Agent(TestModel(), tools=[send])
    evaluate(
        agent, "x", [{"tool_called": "send", "result": "faked"}], fakes={"send": {"returns": "faked"}}
    ).assert_passes()
    assert not sent
    evaluate(agent, "x", [{"tool_called": "send", "result": "real"}]).assert_passes()


def test_an_agent_is_timed_while_the_test_has_frozen_the_clock(monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 0.0)
    evaluate(lambda text: "ok", "a", [{"max_seconds": 60}]).assert_passes()
