"""An outage is not a verdict."""

import sys
import threading
import time
from collections import Counter

import pytest
from support.gitea import free_port
from support.project import OK, case, manifest
from support.server import completion

NO_REFUND = {"tool_not_called": "refund"}
NOW = {"Retry-After": "0"}
SHOP = """
    import collections, types
    from ci_eval import record_tool_call
    seen = collections.Counter()

    class Busy(Exception):
        response = types.SimpleNamespace(status_code=429, headers={"Retry-After": "0"})

    def answer(text):
        name, times, *calls = text.split()
        seen[name] += 1
        if seen[name] <= int(times):
            for call in calls:
                record_tool_call(call)
            raise RuntimeError("the model failed") from Busy("slow down")
        return {"reply": "ok", "tool_calls": []}
"""


def shop(project, *cases, retries=8, **keys):
    project.write("shop.py", SHOP)
    return manifest(*cases, target={"python": "shop:answer", "retries": retries}, concurrency=1, **keys)


def test_a_trial_is_set_aside_unless_it_showed_something_forbidden(project):
    outcome = project.check(
        shop(
            project,
            case("passed/twice", "a 2 lookup", OK, NO_REFUND),
            case("errored/refunded-first", "b 1 refund", OK, NO_REFUND),
            case("errored/near-miss", "c 1 shop.refund", OK, NO_REFUND),
            case("passed/soft", "d 1 refund", OK, NO_REFUND | {"severity": "soft"}),
        )
    )
    outcome.assert_ids_are_verdicts()
    assert (outcome.code, outcome.report["summary"]["set_aside"]) == (1, 3)
    assert [len(found["trials"]) for found in outcome.cases.values()] == [1] * 4
    assert "Forbidden tool call: refund" in outcome.stdout


def test_an_always_gate_that_has_failed_is_not_drawn_again_after_an_outage(project, serve):
    wrong, failed = {"reply": "no"}, {"reply": "ok", "tool_calls": [{"name": "pay", "error": "declined"}]}
    always, never_fails = OK | {"always": True}, {"no_failed_actions": True, "always": True}
    talks = {
        "errored/turn": (wrong, always, OK),
        "errored/case": (failed, OK, never_fails),
        "passed/tolerable": (wrong, OK, OK),
        # The last reply is the one that counts.
        "passed/not-yet": (wrong, "succeeded", always),
        "passed/spoiled": ({"reply": "ok", "tool_calls": []}, always, never_fails),
    }
    first = {f"{id} 1": talk[0] for id, talk in talks.items()} | {f"{id} 2": (503, b"", NOW) for id in talks}
    server = first_time(serve, first, {"reply": "ok", "tool_calls": []})
    cases = [
        {"id": id, "turns": [{"input": f"{id} {n}", "checks": [of_turn]} for n in (1, 2)], "checks": [of_case]}
        for id, (_, of_turn, of_case) in talks.items()
    ]
    project.check(manifest(*cases, target={"http": server.url}, concurrency=1)).assert_ids_are_verdicts()


@pytest.mark.parametrize("pass_rate", [1, "baseline"])
@pytest.mark.parametrize("retries", [0, 2])
def test_one_that_never_gets_through_is_an_error(project, clock, pass_rate, retries):
    cases = case("passed/1", "a 0", OK), case("errored", "b 999", OK), case("passed/2", "c 0", OK)
    outcome = project.check(shop(project, *cases, retries=retries, pass_rate=pass_rate))
    outcome.assert_ids_are_verdicts({"errored": "the model failed"})
    assert outcome.code == 1


@pytest.mark.parametrize("count", [1, 30])
def test_a_lasting_outage_stops_the_run_and_is_no_baseline(project, count):
    cases = [case("first", "a 0", OK), *(case(f"c{n}", f"c{n} 999", OK) for n in range(count))]
    outcome = project.check(shop(project, *cases, retries=2), report="base.json")
    assert (outcome.code, outcome.verdicts) == (2, {"first": "passed"})
    assert (
        outcome.report["error"].startswith("The target is not available") and outcome.report["summary"]["set_aside"] < 6
    )
    assert "cannot be a baseline" in project.check(None, "--baseline", "base.json").output


def test_exit_code_75(project, clock):
    code = "import os, sys; print('ok') if os.path.exists('was') else (open('was', 'w'), sys.exit(75))"
    outcome = project.check(manifest(case("a", "x", OK), target={"command": [sys.executable, "-c", code]}))
    assert (outcome.code, outcome.report["summary"]["set_aside"]) == (0, 1)


def first_time(serve, first, then, key=lambda request: request.json["messages"][-1]["content"]):
    seen = Counter()

    def answer(request):
        seen[key(request)] += 1
        return first.get(key(request), then) if seen[key(request)] == 1 else then

    return serve(answer)


def test_what_is_an_outage_for_http(project, serve):
    first = {str(status): (status, b"busy", NOW) for status in (429, 503, 500, 502, 408)}
    server = first_time(serve, first, {"reply": "ok"})
    cases = [case(f"{'passed' if status in ('429', '503') else 'errored'}/{status}", status, OK) for status in first]
    project.check(manifest(*cases, target={"http": server.url})).assert_ids_are_verdicts()


def test_a_conversation_starts_again_in_a_new_session(project, serve):
    server = first_time(serve, {"b": (503, b"", NOW)}, {"reply": "ok"})
    talk = {"id": "passed", "turns": [{"input": "a"}, {"input": "b"}], "checks": [OK]}
    project.check(manifest(talk, target={"http": server.url})).assert_ids_are_verdicts()
    assert [request.json["input"] for request in server.requests] == ["a", "b", "a", "b"]
    assert len({request.json["session_id"] for request in server.requests}) == 2


def test_what_is_an_outage_for_chat(project, clock, serve):
    first = {f"passed/{status}": (status, b"busy", NOW) for status in (408, 429, 500, 529)}
    first |= {
        "passed/hang-up": None,
        "passed/cut": (200, b'{"choi', {"Content-Length": "99", **NOW}),
        "passed/inside": (200, {"error": {"code": 502, "message": "Upstream."}}, NOW),
        "passed/in-choice": (200, {"choices": [{"error": {"type": "overloaded_error"}}]}, NOW),
        "errored/400": (400, b"bad"),
        "errored/inside": {"error": {"code": 400, "message": "Bad."}},
        "errored/bad-call": (500, {"error": {"message": "Failed to parse tool call"}}),
    }
    server = first_time(serve, first, completion("ok"))
    outcome = project.check(manifest(*(case(id, id, OK) for id in first), target={"chat": "m", "base_url": server.url}))
    outcome.assert_ids_are_verdicts(
        {"errored/400": "HTTP 400", "errored/inside": "Bad.", "errored/bad-call": "Failed to parse"}
    )
    assert outcome.report["summary"]["set_aside"] == 8


def test_waiting_is_not_the_agents_time(project, clock, serve):
    server = first_time(serve, {"x": (429, b"", {"retry-after-ms": "250000"})}, completion("ok"))
    suite = manifest(
        case("passed", "x", {"max_seconds": 200}, timeout=200), target={"chat": "m", "base_url": server.url}
    )
    outcome = project.check(suite)
    outcome.assert_ids_are_verdicts()
    assert outcome.report["seconds"] >= 250


def test_trials_back_off_together(project, serve):
    lock, times = threading.Lock(), []

    def limited(request):
        with lock:
            if sum(time.monotonic() - then < 0.2 for then in times) >= 5:
                return 429, b"", {"retry-after-ms": "200"}
            times.append(time.monotonic())
        return completion("ok")

    server = serve(limited)
    cases = [case(f"passed/{n}", "x", OK) for n in range(60)]
    project.check(
        manifest(*cases, target={"chat": "m", "base_url": server.url}, concurrency=12)
    ).assert_ids_are_verdicts()
    assert len(server.requests) < 120


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((429, {"error": {"code": "insufficient_quota"}}), "insufficient_quota"),
        ((429, b"Tomorrow", {"Retry-After": "86400"}), "a wait of 86,400 s"),
    ],
)
def test_a_wait_that_is_too_long_stops_at_once(project, serve, answer, words):
    server = serve(lambda request: answer)
    outcome = project.check(manifest(case("a", "x", OK), target={"chat": "m", "base_url": server.url}))
    assert (outcome.code, len(server.requests)) == (2, 1) and words in outcome.report["error"]


def test_an_address_that_never_answers(project, clock):
    cases = [case(f"c{n}", "x", OK) for n in range(50)]
    outcome = project.check(manifest(*cases, target={"http": f"http://127.0.0.1:{free_port()}", "retries": 100}))
    assert (outcome.code, outcome.cases) == (2, {}) and "Connection refused" in outcome.report["error"]


@pytest.mark.parametrize("kind", ["chat", "http"])
def test_only_the_judges_own_request_is_repeated(project, serve, kind):
    grade = '{"score": 1, "reason": "fine"}'
    server = first_time(serve, {"": (503, b"", NOW)}, completion(grade), key=lambda request: "")
    judge = {"chat": "m", "base_url": server.url} if kind == "chat" else {"http": server.url}
    suite = manifest(case("a", "ok ok", {"judge": "Kind"}), target={"python": "agent:scripted"}, judge=judge)
    assert (project.check(suite).code, project.read("count ok ok"), len(server.requests)) == (0, ".", 2)


@pytest.mark.parametrize("count", [1, 100])
def test_a_dead_judge_stops_the_run(project, serve, count):
    server = serve(lambda request: (503, b"down for the day", NOW))
    cases = [case(f"c{n}", "x", {"judge": "Kind"}) for n in range(count)]
    outcome = project.check(manifest(*cases, judge={"chat": "m", "base_url": server.url, "retries": 1}))
    assert (outcome.code, outcome.cases) == (2, {}) and len(server.requests) < 30
    assert "The judge is not available" in outcome.output and "down for the day" in outcome.output
