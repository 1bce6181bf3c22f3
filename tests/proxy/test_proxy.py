import gzip
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from support.model import chat, chunk
from support.project import OK, case, clean_environment, manifest
from support.server import completion, sse

from ci_eval.errors import CapReached
from ci_eval.proxy.server import Proxy
from ci_eval.reuse.cassette import Cassette
from ci_eval.run.budget import Budget

CHAT = "/chat/completions"
STREAM = {"Content-Type": "text/event-stream"}


@pytest.fixture
def through(serve):
    """Gives a proxy in front of a server, with a turn under way."""
    opened = []

    def start(answer, base="/v1", budget=None):
        server = serve(answer)
        opened.append(proxy := Proxy({"openai": server.url + base}, 20))
        route, cassette = proxy.new_route(), Cassette(budget or Budget(), {}, keeps=True)
        route.begin("target", cassette)

        def send(path=CHAT, body=b"{}", headers=None, prefix=f"/{route.token}/openai"):
            opened.append(client := HTTPConnection(proxy.host, timeout=20))
            client.request("POST", prefix + path, body, headers or {})
            return client.getresponse()

        return SimpleNamespace(send=send, requests=server.requests, route=route, cassette=cassette, proxy=proxy)

    yield start
    for each in opened:
        each.close()


def test_a_request_and_its_response_pass_unchanged(through):
    model = through(lambda request: (418, b"tea", {"X-Id": "7"}), base="/v1?api-version=1")
    response = model.send(f"{CHAT}?a=%2F", iter([b'{"a"', b": 1}"]), {"Authorization": "Bearer k"})
    assert (response.status, response.headers["X-Id"], response.read()) == (418, "7", b"tea")
    [request] = model.requests
    assert (request.path, request.json) == (f"/v1{CHAT}?api-version=1&a=%2F", {"a": 1})
    assert request.headers["Authorization"] == "Bearer k"


def test_gzip_is_passed_on_and_read(through):
    packed = gzip.compress(json.dumps(completion("ok")).encode())
    model = through(lambda request: (200, packed, {"Content-Encoding": "gzip"}))
    assert model.send(headers={"Accept-Encoding": "br, gzip, zstd"}).read() == packed
    assert model.requests[0].headers["Accept-Encoding"] == "gzip"
    assert [event.text for event in model.route.end().events] == ["ok"]
    assert json.loads(model.cassette.playback().answers[0].body) == completion("ok")


@pytest.mark.parametrize(
    "path", ["/embeddings", "/messages/count_tokens", "/models/m:batchEmbedContents", "/audio/speech", "/files"]
)
def test_other_paths_pass_through_and_are_kept(through, path):
    model = through(lambda request: {"data": []})
    assert json.load(model.send(path)) == {"data": []}
    assert (model.route.end().calls, len(model.cassette.playback().answers)) == ([], 1)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"prefix": "/0123/openai"}, 404),
        ({"prefix": ""}, 404),
        ({"headers": {"Host": "localhost"}}, 404),
        ({"path": "x/chat/completions"}, 404),
        *(({"path": f"/{dots}/admin"}, 400) for dots in ("..", "%2e%2E", "%252e%252e", "a\\..\\..", "..;")),
        ({"headers": {"Upgrade": "websocket"}}, 426),
    ],
)
def test_guards(through, request_, status):
    model = through(lambda request: {})
    assert (model.send(**request_).status, model.requests) == (status, [])


def test_it_listens_on_loopback_and_forgets_an_address(through):
    model = through(lambda request: {})
    model.route.close()
    assert (model.proxy.server_address[0], model.send().status) == ("127.0.0.1", 404)


def test_a_request_past_the_cap_gets_402(through):
    budget = Budget(max_cost=1)
    budget.spend(1)
    model = through(lambda request: {}, budget=budget)
    assert (model.send().status, model.requests) == (402, [])
    with pytest.raises(CapReached):
        model.route.end()


def test_64_streams_are_open_at_once_and_none_is_held_back(through):
    everyone = threading.Barrier(128, timeout=20)

    def pieces():
        yield sse(chunk({"role": "assistant"}))[1]
        everyone.wait()
        yield chat(None, True)[1]

    def listen(number):
        response = model.send()
        response.readline()
        everyone.wait()
        return response.read()

    model = through(lambda request: (200, pieces(), STREAM))
    with ThreadPoolExecutor(64) as pool:
        assert all(body.endswith(b"[DONE]\n\n") for body in pool.map(listen, range(64)))
    assert [event.text for event in model.route.end().events] == ["ok"] * 64


@pytest.mark.parametrize(
    "answer",
    [
        (400, {"error": {"message": "bad"}}),
        {"error": {"message": "bad"}},
        sse(chunk({"content": "o"}), "[DONE]"),
        sse(chunk({"content": "o"}), {"error": {"message": "bad"}}),
        sse(chunk({"content": "sk-abcdefghij"}), chunk({"content": "0123456789AB"}, "stop"), "[DONE]"),
        completion(calls=[("log_in", {"key": "sk-abcdefghij0123456789AB"})]),
        (200, b"\x01", {"Content-Encoding": "br"}),
    ],
    ids=[
        "400",
        "error in a 200",
        "no finish",
        "error in a stream",
        "secret in pieces",
        "secret in a call",
        "unreadable",
    ],
)
def test_a_trial_with_an_error_or_a_secret_keeps_no_answers(through, answer):
    answers = [answer, completion("ok")]
    model = through(lambda request: answers.pop())
    model.send().read()
    assert len(model.cassette.playback().answers) == 1
    model.send().read()
    model.route.end()
    assert model.cassette.playback().answers == []


def test_a_request_between_turns_is_a_gap_in_the_next(through):
    model = through(lambda request: completion("ok"))
    for is_after_a_stray in False, True:
        model.route.begin("target", model.cassette)
        model.send().read()
        assert ["between two turns" in gap.reason for gap in model.route.end().limits] == [True] * is_after_a_stray
        model.send().read()


def test_nothing_of_the_proxy_is_loaded_without_observe(project):
    project.write("evals.yaml", manifest(case("a", "ok", OK)))
    command = [sys.executable, "-X", "importtime", "-m", "ci_eval", "check"]
    loaded = subprocess.run(command, cwd=project.root, env=clean_environment(), capture_output=True, text=True).stderr
    assert "ci_eval.run.runner" in loaded
    assert [name for name in ("proxy.server", "evidence.exchange", "http.server", "requests") if name in loaded] == []


def test_no_other_source_makes_up_for_a_request_that_is_under_way(through, monkeypatch):
    monkeypatch.setattr("ci_eval.proxy.route.LEFTOVER_SECONDS", 0)
    arrived, may_answer = threading.Event(), threading.Event()
    model = through(lambda request: arrived.set() or (may_answer.wait(20) and completion("ok")))
    with ThreadPoolExecutor() as pool:
        pool.submit(model.send)
        arrived.wait(20)
        gaps = model.route.end().gaps
        may_answer.set()
    assert [(gap.kind, gap.waivable) for gap in gaps] == [("calls", False), ("tokens", False), ("changes", False)]
