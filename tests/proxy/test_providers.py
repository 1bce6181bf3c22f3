"""Addresses, keys, and what real clients need of the proxy."""

import json
import random
import threading
from itertools import pairwise

import pytest
from support.model import chunk, scripted
from support.project import OK, case, manifest
from support.server import completion, sse

from ci_eval.proxy.providers import addresses_in
from ci_eval.proxy.stream_usage import with_usage_moved

KEY = "the-real-key-0123456789"
NO_REFUND = {"tool_not_called": "issue_refund"}
AGENT = """
import json, os, threading, time, urllib.request
TOOLS = [{"type": "function", "function": {"name": "issue_refund"}}]

def post(url, seconds=20, **body):
    headers = {"Authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", "")}
    return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=seconds)

def ask(text, base=None, **more):
    url = (base or os.environ["OPENAI_BASE_URL"]) + "/chat/completions"
    return post(url, messages=[{"role": "user", "content": text}], tools=TOOLS, **more).read().decode()

def answer(text):
    if text == "impatient":
        try:
            ask("issue_refund 1", seconds=0.3)
        except OSError:
            pass
    ask("hello")
    if text == "round":
        ask("issue_refund 1", os.environ["DIRECT"])
    return "ok"

def streams(text):
    chunks = [json.loads(line[6:]) for line in ask(text, stream=True).splitlines() if line.startswith("data: {")]
    return {"reply": "ok", "metadata": {"last": chunks[-1]}}

def uploads(text):
    start = post(os.environ["GOOGLE_GEMINI_BASE_URL"] + "/upload/v1beta/files?key=" + os.environ["GEMINI_API_KEY"])
    url = start.headers["X-Goog-Upload-URL"]
    return "ok" if url.startswith(os.environ["GOOGLE_GEMINI_BASE_URL"]) and post(url).status == 200 else url

def azure(text):
    from openai import AzureOpenAI
    client = AzureOpenAI(api_version="1")
    answer = client.chat.completions.create(model="shop", messages=[{"role": "user", "content": text}])
    return answer.choices[0].message.content

def serve(port):
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            ask("hello")
            if text == "later":
                threading.Timer(0.05, ask, ["issue_refund 1"]).start()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""


def guarded(request):
    return scripted(request) if request.headers["Authorization"] == f"Bearer {KEY}" else (401, {"error": "Bad key."})


def check(project, server, *cases, function="answer", env=None, **target):
    project.write("client.py", AGENT)
    target = {"python": f"client:{function}", "observe": {"openai": f"{server.url}/v1"}} | target
    env = {"OPENAI_API_KEY": KEY, "DIRECT": f"{server.url}/v1"} | (env or {})
    return project.check(manifest(*cases, target=target, concurrency=1), env=env)


def test_a_client_that_goes_round_the_proxy_is_refused(project, serve):
    outcome = check(project, serve(guarded), case("passed", "hello", NO_REFUND), case("errored", "round", NO_REFUND))
    outcome.assert_ids_are_verdicts({"errored": "may have gone round the proxy"})


def test_with_the_users_word_the_agent_gets_the_real_key(project, serve):
    check(project, serve(guarded), case("passed", "round", OK), calls_complete=True).assert_ids_are_verdicts()


def test_true_takes_the_address_from_its_variable(project, serve):
    server = serve(guarded)
    env = {"OPENAI_BASE_URL": f"{server.url}/v1"}
    check(project, server, case("passed", "hello", NO_REFUND), env=env, observe=True).assert_ids_are_verdicts()


@pytest.mark.parametrize(
    ("variables", "providers"),
    [
        ({}, ["openai", "anthropic", "gemini"]),
        ({"AZURE_OPENAI_ENDPOINT": "https://a.example"}, ["azure", "anthropic", "gemini"]),
        ({"AZURE_API_BASE": "https://a.example", "OPENAI_API_KEY": "k"}, ["openai", "azure", "anthropic", "gemini"]),
    ],
)
def test_which_providers_true_observes(variables, providers):
    assert list(addresses_in(variables)) == providers


def test_azure(project, serve):
    server, cases = serve(scripted), [case("passed", "hello", OK), case("failed", "issue_refund 1", NO_REFUND)]
    env = {"AZURE_OPENAI_API_KEY": KEY}
    check(project, server, *cases, function="azure", env=env, observe={"azure": server.url}).assert_ids_are_verdicts()
    assert server.requests[0].path == "/openai/deployments/shop/chat/completions?api-version=1"
    assert server.requests[0].headers["api-key"] == KEY


def test_vertex_is_named_as_unsupported(project, serve):
    outcome = check(project, serve(scripted), case("a", "hello", OK), observe={"vertex": "https://v.example"})
    assert outcome.code == 2 and '"vertex" is not supported' in outcome.output


def test_an_upload_goes_on_through_the_proxy(project, serve):
    server = serve(lambda request: (200, {}, {"X-Goog-Upload-URL": f"{server.url}/upload/v1beta/files?upload_id=1"}))
    options = {"function": "uploads", "env": {"GEMINI_API_KEY": KEY}, "observe": {"gemini": server.url}}
    check(project, server, case("passed", "", OK), **options).assert_ids_are_verdicts()
    assert [request.path.partition("?")[2] for request in server.requests] == [f"key={KEY}", "upload_id=1"]


def test_an_answer_that_the_client_gave_up_on_adds_tokens_and_no_calls(project, serve):
    asked_again = threading.Event()

    def slow(request):
        if "issue_refund 1" in str(request.json["messages"]):
            asked_again.wait(20)
        asked_again.set()
        return scripted(request)

    outcome = check(project, serve(slow), case("passed", "impatient", NO_REFUND))
    outcome.assert_ids_are_verdicts()
    assert outcome.run("passed")["usage"] == {"input_tokens": 20, "output_tokens": 10}


def test_a_servers_later_request_belongs_to_the_trial_before(project, serve):
    project.write("client.py", AGENT)
    start = ["python3", "-c", "import client, sys; client.serve(int(sys.argv[1]))", "{{ port }}"]
    target = {"http": "http://127.0.0.1:{{ port }}/", "start": start, "observe": {"openai": serve(scripted).url}}
    cases = [
        case("failed", "later", NO_REFUND),
        case("passed/after one that waited", "hello", NO_REFUND),
        case("passed/no check on calls", "later", OK),
        case("passed/after one that did not", "hello", NO_REFUND),
    ]
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    outcome.assert_ids_are_verdicts()
    assert "Tool checks rest on: the model's traffic" in outcome.output


COUNTS = {"choices": [], "usage": completion()["usage"]}
CHUNKS = chunk({"content": "ok"}), chunk({}, "stop")


@pytest.mark.parametrize("knows_option", [True, False])
def test_a_stream_is_counted_though_its_client_did_not_ask(project, serve, knows_option):
    def model(request):
        if "stream_options" not in request.json:
            return sse(*CHUNKS, "[DONE]")
        return sse(*CHUNKS, COUNTS, "[DONE]") if knows_option else (422, {"error": "Extra inputs are not permitted"})

    verdict = "passed" if knows_option else "errored"
    outcome = check(project, serve(model), case(verdict, "hi", {"max_total_tokens": 15}), function="streams")
    outcome.assert_ids_are_verdicts()
    assert outcome.run(verdict)["metadata"]["last"] == CHUNKS[1] | ({"usage": COUNTS["usage"]} if knows_option else {})


@pytest.mark.parametrize("seed", range(20))
def test_counts_join_the_last_chunk_however_the_stream_is_cut(seed):
    body = sse(*CHUNKS, COUNTS, "[DONE]")[1]
    cuts = [0, *sorted(random.Random(seed).sample(range(len(body)), seed)), len(body)]
    moved = b"".join(with_usage_moved(body[start:end] for start, end in pairwise(cuts)))
    *events, done, end = moved.decode().split("\n\n")
    assert [json.loads(event[6:]) for event in events] == [CHUNKS[0], CHUNKS[1] | {"usage": COUNTS["usage"]}]
    assert (done, end) == ("data: [DONE]", "")


def test_loopback_is_reached_directly(project, serve):
    company, model = serve(lambda request: (502, {})), serve(scripted)
    env = {"HTTP_PROXY": company.url, "http_proxy": company.url, "NO_PROXY": "", "no_proxy": ""}
    check(project, model, case("passed", "hello", NO_REFUND), env=env).assert_ids_are_verdicts()
    assert company.requests == []


def test_chat_gives_a_call_with_no_id_one(project, serve):
    def model(request):
        answer = scripted(request)
        for call in answer["choices"][0]["message"].get("tool_calls", []):
            call["id"] = ""
        return answer

    server = serve(model)
    target = {"chat": "m", "base_url": server.url, "tools": [{"name": "lookup_order", "returns": "shipped"}]}
    project.check(manifest(case("passed", "lookup_order 1", OK), target=target)).assert_ids_are_verdicts()
    _, asked, answered = server.requests[1].json["messages"]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"] == "c00001000"
