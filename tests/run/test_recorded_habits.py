"""What ordinary agents and suites do, and a committed file must stand up to."""

import json
import re
import time
from uuid import uuid4

import pytest
from support.project import OK, case, manifest
from support.server import completion

KEY = "the-authors-own-key"
AGENT = """
    import http.client, json, os, random, urllib.parse

    def send(text, path="/chat/completions"):
        url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("POST", url.path + path, body, {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})
        return connection

    def read(connection):
        found = json.load(connection.getresponse())
        assert "error" not in found, found
        return found.get("data") or found["choices"][0]["message"]["content"]

    if document := os.environ.get("DOCUMENT"):
        read(send(document, "/embeddings"))
    index = None

    def answer(text):
        global index
        if text == "guarded":
            slow, reply = send("slow"), read(send("guard"))
            return read(slow) if os.environ.get("WAITS") else slow.close() or reply
        if text == "ticket":
            return read(send(f"{read(send('chatter'))} Opened case CMP-{random.randrange(10_000, 99_999)}"))
        if text == "echo":
            return read(send(f"You said {read(send('chatter'))}"))
        if text.startswith("search"):
            index = index or read(send("an index that is built once", "/embeddings"))
        return read(send(text))
"""


def model(request):
    text = str(request.json["messages"])
    if request.path.endswith("/embeddings"):
        return {"data": [{"embedding": [0.1]}], "usage": {"prompt_tokens": 1}}
    if request.json["model"] == "judge":
        return completion(json.dumps({"score": int("Go away" not in text), "reason": "So."}))
    time.sleep(0.3 if "slow" in text else 0.1 if "guard" in text else 0)
    return completion(f"It is number {uuid4().int % 99_999}" if "chatter" in text else "ok")


@pytest.fixture
def check(project, serve):
    server = serve(model)
    project.write("asking.py", AGENT)

    def run(cases, *arguments, key="", **env):
        content = manifest(
            *cases,
            target={"python": "asking:answer", "observe": {"openai": server.url}},
            judge={"chat": "judge", "base_url": server.url, "api_key": "${OPENAI_API_KEY}"},
            reuse={"file": "answers.json"},
        )
        server.requests.clear()
        key = KEY if "--record" in arguments else key
        result = project.check(content, *arguments, env={"OPENAI_API_KEY": key, **env})
        result.sent = len(server.requests)
        return result

    return run


def test_the_judge_is_examined_on_an_edited_example(check):
    def judged(example):
        return [case("a", "hello", {"judge": "It is kind.", "examples": {"fail": [example]}})]

    assert (check(judged("Go away."), "--record").code, check(judged("Go away.")).code) == (0, 0)
    stale = check(judged("Welcome."))
    assert (stale.code, stale.sent) == (2, 0) and "its examples" in stale.output
    assert "cannot be trusted" in check(judged("Welcome."), "--record").output
    assert check(judged("Welcome.")).code == 2


def test_a_request_that_the_agent_hangs_up_on(project, check):
    cases = [case("a", "guarded", OK)]
    assert check(cases, "--record").sent == 2
    recorded = project.read("answers.json")
    assert (check(cases).code, check(cases, "--record").sent, project.read("answers.json")) == (0, 0, recorded)
    waiting = check(cases, WAITS="1")
    assert waiting.code == 2 and "gave up on" in waiting.output


def test_embeddings_as_it_starts_and_once_in_a_process(project, check):
    cases, alone = [case(id, f"search {id}", OK) for id in "ab"], ("--concurrency", "1")
    first = check(cases, "--record", *alone, DOCUMENT="old")
    assert first.sent == first.report["summary"]["model_calls"] == 4
    recorded = project.read("answers.json")
    assert check(cases, "--record", DOCUMENT="old").sent == 0 and project.read("answers.json") == recorded
    assert check(cases, "--filter", "b", DOCUMENT="old").code == 0
    stale = check(cases, DOCUMENT="new")
    assert (stale.code, stale.sent) == (2, 0) and "--record" in stale.output
    assert check(cases, "--record", *alone, DOCUMENT="new").sent == 1
    assert len(json.loads(project.read("answers.json"))["lookups"]) == 1


def test_a_number_of_the_agents_own_is_named_though_the_model_varies(check):
    output = check([case(id, id, OK) for id in ("ticket", "echo")], "--record", "--repeat", "4").output
    assert re.findall(r"\((.*)\) will not be reused", output) == ["ticket"] and r"['CMP-[\d.]+']" in output
