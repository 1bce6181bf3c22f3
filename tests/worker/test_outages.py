"""The real SDKs' errors are recognised as outages, directly and through each framework."""

import itertools
from collections import Counter
from pathlib import Path

import pytest
from support.project import OK, case, manifest
from support.server import completion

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


@pytest.mark.parametrize("route", ["direct", "langgraph", "pydantic_ai", "openai_agents"])
def test_sdk(project, clock, serve, route):
    first, seen = {"limit": error(429), "down": error(503), "hang-up": None, "bad": error(400)}, Counter()

    def provider(request):
        _, vendor, fault, *_ = request.path.split("/")
        seen[vendor, fault] += 1
        return first[fault] if seen[vendor, fault] == 1 else ANSWERS[vendor]

    url = serve(provider).url
    project.write("sdk_agents.py", Path(__file__).with_name("sdk_agents.py").read_bytes())
    cases = [
        case(
            f"{'errored' if fault == 'bad' else 'passed'}/{vendor}/{fault}",
            f"{route} {vendor} {url}/{vendor}/{fault}",
            OK,
        )
        for vendor in ANSWERS
        for fault in first
    ]
    outcome = project.check(manifest(*cases, target={"python": "sdk_agents:answer"}, concurrency=1))
    outcome.assert_ids_are_verdicts({f"errored/{vendor}/bad": "Bad." for vendor in ANSWERS})
    assert outcome.report["summary"]["set_aside"] == 9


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
