import itertools
import json
import time

import pytest
from support.model import scripted
from support.project import OK, case, manifest
from support.server import completion

from ci_eval.model.report import TIME_FORMAT

BASE, RECORD = ("--baseline", "base.json"), ("--as-baseline", "--baseline", "base.json")
NO_REFUND = {"tool_not_called": "issue_refund"}
CASES = [case(f"c{n}", f"lookup_order {n}" if n < 2 else f"hello {n}", OK, NO_REFUND) for n in range(6)]
REFUSAL = 400, {"error": {"message": "too long"}}


def model(request):
    prompt, last = (request.json["messages"][n]["content"] for n in (0, -1))
    if last == "angry":
        return completion(calls=[("issue_refund", {})]) if len(request.json["messages"]) == 4 else completion("ok")
    return completion("no") if "rude" in prompt or last == "lost" else scripted(request)


class Branch:
    """A suite with a baseline. Each run's outcome has the requests that it `sent`."""

    def __init__(self, project, server, target, cases=CASES, env=None, **keys):
        self.project, self.server = project, server
        self.content = manifest(*cases, target=target, **{"pass_rate": "baseline", "reuse": True, **keys})
        self.first = self.check("--as-baseline", report="base.json", **(env or {}))

    def check(self, *arguments, report=None, **env):
        report = report or ("next.json" if "--as-baseline" in arguments else "report.json")
        self.server.requests.clear()
        result = self.project.check(self.content, *arguments, report=report, env=env)
        result.sent = list(self.server.requests)
        result.unchanged = [id for id, found in result.cases.items() if found.get("unchanged")]
        return result

    def merge(self, **env):
        result = self.check(*RECORD, **env)
        self.project.write("base.json", result.report)
        return result

    def age(self, days):
        report = json.loads(self.project.read("base.json"))
        for trial in (trial for found in report["cases"] for trial in found["trials"]):
            trial["answered"] = time.strftime(TIME_FORMAT, time.gmtime(time.time() - days * 86_400))
        self.project.write("base.json", report)


@pytest.fixture
def branch(project, serve, shop):
    def start(answer=model, **keys):
        server = serve(answer)
        return Branch(project, server, shop(server), **keys)

    return start


def in_turn(*answers):
    cycle = itertools.cycle(answers)
    return lambda request: next(cycle)


def fair(result, id):
    return [trial["verdict"] for trial in result.cases[id]["trials"] if not trial.get("extra")]


def test_an_unchanged_agent_asks_nothing_unless_told_to(branch):
    main = branch()
    assert len(main.first.sent) == 4 * 8
    for result in main.check(*BASE), main.merge(), main.check(*BASE):
        assert (result.code, result.sent, len(result.unchanged)) == (0, [], 6)
    assert len(main.check(*BASE, "--fresh").sent) == 8


def test_only_the_cases_that_a_change_reaches_are_asked_again(branch):
    result = branch().check(*BASE, RESULT="delivered")
    assert (result.code, result.unchanged) == (0, ["c2", "c3", "c4", "c5"])
    assert {request.json["messages"][1]["content"] for request in result.sent} == {"lookup_order 0", "lookup_order 1"}


def test_no_regression_is_hidden(branch):
    main = branch()
    for change in {"RESULT": "lost"}, {"RESULT": "angry"}, {"SUFFIX": "!"}, {"PROMPT": "Be rude."}:
        assert main.check(*BASE, **change).code == 1, change


def test_the_comment_shows_a_shared_difference_once(project, branch):
    branch().check(*BASE, "--markdown", "comment.md", PROMPT="Be kind.\nToday is Monday.")
    assert project.read("comment.md").count("+ Today is Monday.") == 1


def test_a_header_that_picks_the_model_must_match(branch):
    def headers(config, id):
        return {"HEADERS": json.dumps({"X-Portkey-Config": config, "X-Request-Id": id})}

    main = branch(env=headers("large", "a"))
    assert main.check(*BASE, **headers("large", "b")).sent == []
    assert main.check(*BASE, **headers("small", "a")).unchanged == []


def test_shards(branch):
    main = branch()
    results = [main.check(*BASE, "--shard", f"{n}/2") for n in (1, 2)]
    assert [(result.code, result.sent, len(result.unchanged)) for result in results] == [(0, [], 3)] * 2


def test_edited_gates_are_graded_on_the_stored_answers(branch):
    main = branch()
    main.content["checks"] = [{"length": {"max": 5}}]
    result = main.check(*BASE)
    assert (result.code, result.sent) == (0, [])
    main.content["checks"] = [{"tool_not_called": "lookup_order"}]
    assert [id for id, verdict in main.check(*BASE).verdicts.items() if verdict == "failed"] == ["c0", "c1"]


def test_resuming_pays_for_no_trial_twice(branch):
    main = branch(concurrency=1)
    stopped = main.check(*BASE, "--max-calls", "3", PROMPT="Be brief.")
    resumed = main.check(*BASE, "--resume", PROMPT="Be brief.")
    assert (stopped.code, resumed.code, resumed.unchanged) == (2, 0, [])
    assert stopped.sent and len(stopped.sent) + len(resumed.sent) == 8


def test_a_resumed_baseline_keeps_its_answers(branch):
    main = branch(concurrency=1)
    assert main.check("--as-baseline", "--max-calls", "9", report="base.json").code == 2
    assert len(main.check("--as-baseline", "--resume", report="base.json").sent) < 32
    assert main.check(*BASE).sent == []


def test_a_baseline_carries_answers_for_7_days(branch):
    main = branch()
    main.age(6)
    old = json.loads(main.project.read("base.json"))["cases"][0]["trials"][0]["answered"]
    carried = main.check(*RECORD)
    assert (carried.sent, carried.cases["c0"]["trials"][0]["answered"]) == ([], old)
    main.age(8)
    assert (len(main.check(*BASE).sent), len(main.check(*RECORD).sent)) == (0, 32)


def test_a_fixed_rate_reuses_a_pass_but_not_a_failure(branch):
    answers = in_turn(completion("no"), *[completion("ok")] * 9)
    main = branch(answers, cases=CASES[2:4], pass_rate=1, repeat=2, concurrency=1)
    assert main.first.verdicts == {"c2": "failed", "c3": "passed"}
    result = main.check(*BASE)
    assert (result.code, result.unchanged, len(result.sent)) == (0, ["c3"], 2)
    main.content["repeat"] = 3
    assert main.check(*BASE).unchanged == []


def test_a_new_baseline_goes_on_from_the_old_trials(branch):
    """Were only the cases that differ drawn afresh, a change that touches only failures would keep the lucky ones."""
    first = in_turn(completion("ok"), completion(calls=[("lookup_order", {})]))
    is_lucky = False

    def answer(request):
        if len(request.json["messages"]) > 2:
            return completion("no")
        return completion("ok") if is_lucky else first(request)

    main, is_lucky = branch(answer, cases=CASES[2:3], concurrency=1), True
    merged = main.merge(RESULT="delivered")
    assert (merged.code, fair(merged, "c2")) == (0, ["passed", "failed"] * 2)
    assert main.check(*BASE, RESULT="delivered").sent == []


def test_a_trial_that_goes_on_from_a_stored_answer_counts(branch):
    """Only a trial that goes on from a stored answer gets the words that leave `tool_not_called` open."""
    is_old = True

    def answer(request):
        messages = request.json["messages"]
        if len(messages) == 2:
            return completion(calls=[("lookup_order", {})]) if is_old else completion("ok")
        return completion("ok" if is_old else "issue_refund")

    main, is_old = branch(answer, cases=CASES[2:3]), False
    assert (main.check(*BASE, RESULT="delivered").code, main.merge(RESULT="delivered").code) == (1, 1)


def test_a_forbidden_call_on_the_baseline_stays_red(branch):
    main = branch(cases=CASES[1:3], env={"RESULT": "angry"})
    replayed = main.check(*BASE, RESULT="angry")
    assert (main.first.code, replayed.code, main.check(*BASE).code) == (1, 1, 0)
    assert "replayed from the base branch" in replayed.output and "--fresh" in replayed.output


def test_an_error_is_not_reused_nor_drawn_again_until_it_is_gone(branch):
    main = branch(in_turn(REFUSAL, *[completion("ok")] * 99), cases=[case("a", "hello", OK)], concurrency=1)
    assert [bool(trial.get("answers")) for trial in main.first.cases["a"]["trials"]] == [False, True, True, True]
    result = main.check(*BASE)
    assert (len(result.sent), result.unchanged) == (1, []) and "error" in result.cases["a"]["asked_again"]
    assert sorted(fair(main.check(*RECORD), "a")) == ["errored", "passed", "passed", "passed"]


def test_an_agent_that_goes_round_the_proxy_is_never_unchanged(branch):
    main = branch(cases=[case("a", "offline", OK)])
    result = main.check(*BASE)
    assert result.unchanged == [] and "round the proxy" in result.cases["a"]["asked_again"]
    assert "round the proxy" in main.first.output


def test_secrets_are_not_stored(project, branch):
    env = {"SHOP_TOKEN": "hunter2hunter2", "PROMPT": "Use hunter2hunter2."}
    main = branch(env=env | {"HEADERS": '{"Cookie": "chocolate"}'})
    assert "hunter2" not in project.read("base.json") and "chocolate" not in project.read("base.json")
    assert main.check(*BASE, **env).sent == []
    assert main.check(*BASE, SHOP_TOKEN="hunter3hunter3", PROMPT="Use hunter3hunter3.").unchanged == []


def test_chat_target(project, serve):
    server = serve(model)
    tool = {"name": "lookup_order", "returns": "shipped"}
    main = Branch(project, server, {"chat": "m", "base_url": server.url, "tools": [tool]})
    assert (main.first.code, main.check(*BASE).sent) == (0, [])
    main.content["target"]["params"] = {"temperature": 0}
    assert "differs in temperature" in main.check(*BASE).cases["c0"]["asked_again"]
    del main.content["target"]["params"]
    tool["returns"] = "lost"
    assert main.check(*BASE).code == 1


def test_chat_judge(project, serve, shop):
    def judge(request):
        return completion(json.dumps({"reason": "So.", "score": 0 if "ok!" in json.dumps(request.json) else 1}))

    def agent(request):
        return judge(request) if request.json["model"] == "judge" else model(request)

    server = serve(agent)
    cases = [case("a", "hello", {"judge": "It is calm."})]
    main = Branch(project, server, shop(server), cases, judge={"chat": "judge", "base_url": server.url})
    assert (main.first.code, len(main.first.sent), main.check(*BASE).sent) == (0, 8, []), main.first.output
    result = main.check(*BASE, SUFFIX="!")
    assert result.code == 1 and "judge's request differs" in result.cases["a"]["asked_again"]


def test_chat_simulator(project, serve, shop):
    def answer(request):
        line = {"say": "hello", "done": "agent:" in request.json["messages"][0]["content"]}
        return completion(json.dumps(line)) if request.json["model"] == "user" else model(request)

    server = serve(answer)
    cases = [{"id": "a", "user": "You say hello.", "checks": [OK]}]
    main = Branch(project, server, shop(server), cases, simulator={"chat": "user", "base_url": server.url})
    assert {request.json["model"] for request in main.first.sent} == {"m", "user"}, main.first.output
    result = main.check(*BASE)
    assert (result.code, result.sent) == (0, [])
    assert main.check(*BASE, PROMPT="Be rude.").code == 1


@pytest.mark.parametrize(
    "extra",
    [
        {"tools": [{"type": "mcp", "headers": {"Authorization": "Bearer SECRET"}}]},
        {"tools": [{"type": "mcp", "headers": {"X-Crm-Key": "SECRET"}}]},
        {"mcp_servers": [{"authorization_token": "SECRET"}]},
        {"mcp_servers": [{"url": "https://crm.invalid/mcp?a=1&api_key=SECRET"}]},
        {"data_sources": [{"authentication": {"apiKey": "SECRET"}}]},
        {"data_sources": [{"authentication": {"type": "api_key", "key": "SECRET"}}]},
        {"tools": [{"network_policy": {"domain_secrets": [{"name": "API_KEY", "value": "SECRET"}]}}]},
        {"tools": [{"authConfig": {"apiKeyConfig": {"apiKeyString": "SECRET"}}}]},
        {"metadata": {"github_token": "SECRET"}},
        {"tools": [{"server_url": "https://crm.invalid/mcp?hf_token=SECRET"}]},
        {"messages": [{"role": "tool", "content": json.dumps({"access_token": "SECRET"})}]},
        {"messages": [{"role": "user", "content": "See https://files.invalid/a.pdf?X-Amz-Signature=SECRET now"}]},
    ],
)
def test_a_credential_in_a_requests_body_is_in_no_output(project, serve, extra):
    project.write(
        "fetching.py",
        f"""
        import os, urllib.request, uuid

        def answer(text):
            body = {json.dumps({"model": "m", **extra})!r}.replace("SECRET", "LEAK" + uuid.uuid4().hex)
            urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode()).read()
            return "ok"
        """,
    )
    server = serve(lambda request: completion("ok"))
    target = {"python": "fetching:answer", "observe": {"openai": server.url}}
    result = Branch(project, server, target, [case("a", "hello", OK)]).check(*BASE, "--markdown", "comment.md")
    assert result.code == 0
    assert "LEAK" not in result.output + "".join(map(project.read, ["base.json", "report.json", "comment.md"]))
