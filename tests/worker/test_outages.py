"""The real SDKs' errors are recognised as outages, directly and through each framework."""

import itertools
from collections import Counter
from pathlib import Path

import pytest
from support.project import OK, case, manifest
from support.server import completion, sse

from ci_eval.worker.outages import busy_in

ANSWERS = {
    "openai": completion("ok"),
    "anthropic": {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "stop_reason": "end_turn",
        "content": [{"type": "text", "text": "ok"}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    },
    "gemini": {"candidates": [{"content": {"role": "model", "parts": [{"text": "ok"}]}, "finishReason": "STOP"}]},
}


def error(status):
    body = {"error": {"code": status, "message": "Try again in 1ms.", "type": "rate_limit_error"}}
    return status, body if status != 400 else {"error": {"code": 400, "message": "Bad."}}


def test_sdk(project, clock, serve):
    ways = list(itertools.product(["direct", "langgraph", "pydantic_ai", "openai_agents"], ANSWERS))
    first = {"limit": error(429), "down": error(503), "broken": error(500), "hang-up": None, "bad": error(400)}
    seen = Counter()

    def provider(request):
        _, route, vendor, fault, *_ = request.path.split("/")
        seen[route, vendor, fault] += 1
        return first[fault] if seen[route, vendor, fault] == 1 else ANSWERS[vendor]

    url = serve(provider).url
    project.write("sdk_agents.py", Path(__file__).with_name("sdk_agents.py").read_bytes())
    cases = [
        case(
            f"{'errored' if fault == 'bad' else 'passed'}/{route}/{vendor}/{fault}",
            f"{route} {vendor} {url}/{route}/{vendor}/{fault}",
            OK,
        )
        for route, vendor in ways
        for fault in first
    ]
    outcome = project.check(manifest(*cases, target={"python": "sdk_agents:answer"}, concurrency=1))
    outcome.assert_ids_are_verdicts({f"errored/{route}/{vendor}/bad": "Bad." for route, vendor in ways})
    assert outcome.report["summary"]["set_aside"] == 4 * len(ways)


REFUSALS = {
    "key": (401, {"error": {"message": "Incorrect key."}}),
    "payment": (402, {"error": {"message": "Pay first."}}),
    "credit": (400, {"error": {"message": "Your credit balance is too low."}}),
}


@pytest.mark.parametrize("refusal", REFUSALS)
@pytest.mark.parametrize("kind", ["python", "chat"])
def test_a_refusal_of_every_trial_is_no_verdict(project, serve, kind, refusal):
    server = serve(lambda request: REFUSALS[refusal])
    project.write("sdk_agents.py", Path(__file__).with_name("sdk_agents.py").read_bytes())
    target = {"python": "sdk_agents:answer"} if kind == "python" else {"chat": "m", "base_url": server.url}
    cases = [case(id, f"direct anthropic {server.url}", OK) for id in "ab"]
    outcome = project.check(manifest(*cases, target=target, concurrency=1))
    assert (outcome.code, len(server.requests)) == (2, 2)
    assert "no key that works" in outcome.report["error"] and "errored" not in outcome.verdicts.values()


def test_a_refusal_of_one_trial_is_its_error(project, serve):
    server = serve(lambda request: REFUSALS["key"] if "refused" in str(request.json) else ANSWERS["openai"])
    cases = case("passed", "hello", OK), case("errored", "refused", OK)
    outcome = project.check(manifest(*cases, target={"chat": "m", "base_url": server.url}, concurrency=1))
    outcome.assert_ids_are_verdicts({"errored": "Incorrect key"})
    assert outcome.code == 1 and outcome.cases["errored"]["trials"][0]["outage"]


@pytest.mark.parametrize(("kind", "is_outage"), [("server_error", True), ("invalid_request_error", False)])
def test_an_error_in_mid_stream(serve, kind, is_outage):
    import openai

    client = openai.OpenAI(base_url=serve(lambda request: sse({"error": {"type": kind}})).url, api_key="k")
    with client, pytest.raises(openai.APIError) as failure:
        list(client.chat.completions.create(model="m", messages=[], stream=True))
    assert bool(busy_in(failure.value)) == is_outage


def test_a_missing_key_is_a_refusal(monkeypatch):
    import openai

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(openai.OpenAIError) as failure:
        openai.OpenAI()
    assert busy_in(failure.value)["is_refusal"]


def raised(*errors):
    """Each one is the cause of the next."""
    for cause, effect in itertools.pairwise(errors):
        effect.__cause__ = cause
    return errors[-1]


def having(**attributes):
    return type("Failure", (Exception,), attributes)("no")


@pytest.mark.parametrize(
    ("failure", "is_outage"),
    [
        *((having(status_code=status), True) for status in (408, 429, 502, 503, 504, 529)),
        *((having(status_code=status), False) for status in (400, 401, 500, "429")),
        (having(response={"ResponseMetadata": {"HTTPStatusCode": 429}}), True),
        (having(status=property(lambda self: 1 / 0)), False),
        (raised(having(code=429), ValueError(), KeyError()), True),
        (ExceptionGroup("tasks", [ValueError(), having(status=503)]), True),
        (ValueError("429 slow down"), False),
        (ConnectionRefusedError("the agent's own database"), False),
        (SystemExit(429), False),
    ],
)
def test_exception(failure, is_outage):
    assert bool(busy_in(failure)) == is_outage
