"""Every billed request counts, and a cost is known only where each has a price."""

import json

import pytest
from support.reading import graded, read
from support.server import completion

from ci_eval.evidence import traffic
from ci_eval.evidence.combine import combine
from ci_eval.evidence.exchange import Exchange
from ci_eval.evidence.record import record_of
from ci_eval.formats.reading import Reading, Turn
from ci_eval.targets.prices import PRICES, priced

ONE = {"input": 1, "output": 1}
MILLION = {"prompt_tokens": 1_000_000, "completion_tokens": 0}


def exchange(path, answer, method="POST", **request):
    made = Exchange(method, f"http://model/v1{path}", {}, json.dumps(request).encode(), below=path)
    made.status, made.ended = 200, True
    made.receive(json.dumps(answer).encode())
    return made


def chat(model="m", usage=MILLION, **request):
    return exchange("/chat/completions", completion("ok") | {"model": model, "usage": usage}, **request)


def record(*exchanges, price=None, response="ok", earlier=()):
    evidence = combine(Reading().read(response, Turn()), traffic.read(exchanges))
    return record_of(priced(evidence, price and PRICES.read(price), earlier), "q")


def background(status, **more):
    return {"id": "r1", "object": "response", "status": status, "output": [], **more}


def test_embeddings_and_compaction_count():
    embedding = exchange("/embeddings", {"data": [], "usage": {"prompt_tokens": 7, "total_tokens": 7}})
    compaction = exchange("/responses/compact", {"output": [], "usage": {"input_tokens": 80, "output_tokens": 3}})
    run = record(embedding, compaction, chat(usage=completion()["usage"]))
    assert (run.usage.input_tokens, run.usage.output_tokens) == (97, 8)
    assert [gap.by_name for gap in run.gaps] == [True]


@pytest.mark.parametrize("path", ["/audio/speech", "/models/m:embedContent", "/completions", "/chat/completions"])
def test_a_request_with_no_count_settles_only_a_budget_that_is_broken(path):
    run = record(chat(), exchange(path, completion("ok") | {"usage": None}), price=ONE)
    checks = [{"max_total_tokens": 2_000_000}, {"max_cost": 2}, {"max_total_tokens": 10}, {"max_cost": 0.5}]
    assert graded(run, {"json_path": "input_tokens", "max": 2_000_000, "of": "usage"}).verdict == "errored"
    assert [graded(run, check).verdict for check in checks] == ["errored", "errored", "failed", "failed"]


def test_a_background_response_counts_once():
    call = {"type": "function_call", "call_id": "c", "name": "refund", "arguments": "{}"}
    done = background("completed", output=[call], usage={"input_tokens": 5, "output_tokens": 1})
    polls = [exchange("/responses/r1", answer, "GET") for answer in (background("in_progress"), done, done)]
    run = record(exchange("/responses", background("queued")), *polls)
    assert (run.usage.total, [call.name for call in run.tool_calls], run.gap("tokens")) == (6, ["refund"], None)
    assert record(exchange("/responses", background("queued")), polls[0]).gap("tokens")


def test_iterations_count():
    steps = [
        {"type": "compaction", "input_tokens": 900, "output_tokens": 70},
        {"input_tokens": 20, "output_tokens": 10},
    ]
    usage = {"input_tokens": 20, "output_tokens": 10, "iterations": steps}
    message = {"type": "message", "role": "assistant", "content": "ok", "stop_reason": "end_turn", "usage": usage}
    assert read(message).usage.total == 1000


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        (MILLION, 3),
        (MILLION | {"prompt_tokens_details": {"cached_tokens": 500_000}}, 1.65),
        ({"input_tokens": 0, "output_tokens": 1_000_000, "cache_creation_input_tokens": 1_000_000}, 21),
        ({"promptTokenCount": 1_000_000, "cachedContentTokenCount": 1_000_000}, 0.3),
        (MILLION | {"cost": 0.4}, 0.4),
        (MILLION | {"cost": 0}, 0),
        (MILLION | {"cost": {"total_cost": 9}}, 9),
        (MILLION | {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.1),
        (MILLION | {"cost_in_usd_ticks": 5_000_000_000}, 0.5),
    ],
)
def test_cost(usage, cost):
    assert record(chat(usage=usage), price={"input": 3, "output": 15, "cached": 0.3, "cache_write": 6}).cost == cost


@pytest.mark.parametrize(
    ("models", "price", "cost"),
    [
        (["large", "small"], ONE, None),
        (["large", "vendor/large-2026-01-31"], ONE, 2),
        (["large", "small"], {"large": {"input": 30, "output": 0}, "small": ONE}, 31),
        (["vendor/large-20260131"], {"large": ONE}, 1),
        (["large-mini"], {"large": ONE}, None),
    ],
)
def test_prices_by_model(models, price, cost):
    run = record(*map(chat, models), price=price)
    assert (run.cost, graded(run, {"max_cost": 100}).verdict) == (cost, "passed" if cost else "errored")


def test_a_price_may_name_the_deployment_that_was_asked_for():
    asked = exchange("/chat/completions", completion("ok") | {"usage": MILLION}, model="shop")
    assert record(asked, price={"shop": ONE}).cost == 1


def test_a_model_of_an_earlier_turn_is_another_model():
    assert '"large", "small"' in record(chat("small"), price=ONE, earlier=["large"]).gap("cost").reason


def test_the_agents_own_cost_hides_neither_a_bill_nor_other_requests():
    own = {"reply": "ok", "cost": 0.01, "usage": MILLION}
    assert record(chat(), response=own, price=ONE).cost == 0.01
    assert record(chat(usage=MILLION | {"cost": 0.4}), response=own).cost == 0.4
    assert record(chat(), chat(), response=own, price=ONE).cost == 2
    assert graded(record(chat(), chat(), response=own), {"max_cost": 1}).verdict == "errored"
