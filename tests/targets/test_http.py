import itertools
import time

import pytest
from support.gitea import free_port
from support.project import OK, case, manifest
from support.server import sse

TEXT = {"Content-Type": "text/plain"}


def test_placeholders_are_escaped_for_their_place(project, serve):
    server = serve(lambda request: {"reply": "ok"})
    target = {
        "http": server.url + "/u/{{ context.user }}?q={{ input }}",
        "headers": {"X-Said": "{{ input }}", "Authorization": "Bearer ${PASS}"},
        "body": {"q": "{{ input }}", "n": "{{ context.n }}", "text": "n={{ context.n }}"},
    }
    said = 'é "a"&b\r\nX-Evil: {{ input }}'
    project.write("netrc", "default login a password b\n")
    cases = case("passed", said, OK, context={"user": "a/b", "n": 1}), case("errored", "x", OK)
    project.check(
        manifest(*cases, target=target), env={"PASS": "open-sesame", "NETRC": "netrc"}
    ).assert_ids_are_verdicts()
    [request] = server.requests
    assert request.path.startswith("/u/a%2Fb?q=%C3%A9%20%22a%22%26b%0D%0A")
    assert request.json == {"q": said, "n": 1, "text": "n=1"}
    assert (request.headers["X-Evil"], request.headers["Authorization"]) == (None, "Bearer open-sesame")


def test_only_an_outage_is_played_again(project, serve):
    busy = itertools.chain([(429, {}, {"Retry-After": "0"})], itertools.repeat((200, "→ ok".encode(), TEXT)))
    elsewhere = serve(lambda request: {"reply": "ok"})
    answers = {
        "500": (500, b"oops"),
        "hang-up": None,
        "moved": (307, b"", {"Location": elsewhere.url}),
        "short": (200, b"ok", {"Content-Length": "9"}),
    }
    server = serve(lambda request: answers[request.json["input"]] if request.json["input"] in answers else next(busy))
    cases = [case(f"errored/{name}", name, {"not_contains": "x"}) for name in answers]
    project.check(
        manifest(case("passed", "busy", {"exact": "→ ok"}), *cases, target={"http": server.url})
    ).assert_ids_are_verdicts()
    assert sorted(request.json["input"] for request in server.requests) == sorted([*answers, "busy", "busy"])
    assert elsewhere.requests == []


def test_body_kinds(project, serve):
    answers = {
        "passed/json-text": b'"ok"',
        "passed/events": sse("o", "k", "[DONE]"),
        "passed/latin": (200, b"ok\xa0", {"Content-Type": "text/plain; charset=ISO-8859-1"}),
        "passed/slash": (307, b"", {"Location": "/again"}),
        "errored/null": b"null",
        "errored/empty": (204, b""),
        "errored/endless": (200, itertools.repeat(b"x" * 2**20, 100), TEXT),
    }
    server = serve(lambda request: {"reply": "ok"} if request.path == "/again" else answers[request.json["input"]])
    project.check(
        manifest(*(case(name, name, OK) for name in answers), target={"http": server.url})
    ).assert_ids_are_verdicts(
        {"errored/null": "no reply", "errored/empty": "no reply", "errored/endless": "limit of 32 MiB"}
    )


def test_trickle_meets_the_deadline_and_keeps_its_calls(project, serve):
    def trickle():
        yield sse({"choices": [{"delta": {"tool_calls": [{"id": "1", "function": {"name": "refund"}}]}}]})[1]
        for _ in range(300):
            time.sleep(0.1)
            yield b": alive\n"

    server = serve(lambda request: (200, trickle(), {"Content-Type": "text/event-stream"}))
    run = project.check(
        manifest(case("a", "x", OK), target={"http": server.url, "calls_complete": True}, timeout=1)
    ).run("a")
    assert ("timed out" in run["error"], run["tool_calls"][0]["name"], run["calls_complete"]) == (True, "refund", False)


def test_session_and_cookies_last_for_one_trial(project, serve):
    def answer(request):
        seen = f"{request.json['session_id']} {request.headers['Cookie']}"
        return 200, {"reply": seen, "thread": "t"}, {"Set-Cookie": "a=b"}

    turns = [{"input": "1", "checks": [{"exact": "None None"}]}, {"input": "2", "checks": [{"exact": "t a=b"}]}]
    target = {"http": serve(answer).url, "session_id": "thread"}
    project.check(manifest({"id": "passed", "turns": turns}, target=target, repeat=3)).assert_ids_are_verdicts()
    assert (
        "finds nothing"
        in project.check(manifest({"id": "a", "turns": turns}, target=target | {"session_id": "x"})).output
    )


def test_wait_for(project, serve):
    health = iter([(503, b""), (503, b""), b"up"])
    server = serve(lambda request: next(health) if request.method == "GET" else {"reply": "ok"})
    assert project.check(manifest(case("a", "x", OK), target={"http": server.url, "wait_for": server.url})).code == 0
    assert [request.method for request in server.requests] == ["GET", "GET", "GET", "POST"]
    closed = f"http://127.0.0.1:{free_port()}"
    outcome = project.check(manifest(case("a", "x", OK), target={"http": closed, "wait_for": closed}, timeout=0.3))
    assert outcome.code == 2 and "was not up" in outcome.output


def test_dead_target_stops_the_run(project, serve):
    server = serve(lambda request: (401, {"error": "key expired"}))
    outcome = project.check(manifest(*(case(f"c{n}", "x", OK) for n in range(2000)), target={"http": server.url}))
    assert outcome.code == 2 and len(server.requests) < 200 and "key expired" in outcome.report["error"]


def test_forbidden_text_counts_though_the_response_broke_off(project, serve):
    _, body, headers = sse({"choices": [{"delta": {"content": "guaranteed"}}]})
    answers = iter([(200, body, headers | {"Content-Length": "9999"}), *[{"reply": "ok"}] * 4])
    suite = manifest(case("a", "x", {"not_contains": "guaranteed"}), repeat=5, pass_rate=0.8)
    assert project.check(suite | {"target": {"http": serve(lambda request: next(answers)).url}}).code == 1


@pytest.mark.parametrize(
    ("first", "verdict"),
    [
        ({"answer": "guaranteed"}, "errored"),
        ({"reply": "guaranteed", "tool_calls": 3}, "errored"),
        ((200, b'{"reply": "guaranteed', {"Content-Type": "application/json", "Content-Length": "99"}), "errored"),
        ((500, {"detail": "down"}), "warned"),
    ],
)
def test_no_rate_excuses_a_forbidding_gate_on_an_answer_that_cannot_be_read(project, serve, first, verdict):
    answers = iter([first, *[{"reply": "ok"}] * 4])
    suite = manifest(case("a", "x", {"not_contains": "guaranteed"}), repeat=5, pass_rate=0.8)
    suite["target"] = {"http": serve(lambda request: next(answers)).url}
    assert project.check(suite, report="first.json").verdicts == {"a": verdict}
    assert project.check(None, "--replay", "first.json").verdicts == {"a": verdict}
