"""Storing a model's answers, matching requests, and saying how two differ."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.server import completion

from ci_eval.evidence.exchange import Exchange
from ci_eval.model.answers import Answer, packed, unpacked
from ci_eval.reuse.cassette import Cassette
from ci_eval.reuse.differences import describe
from ci_eval.run.budget import Budget

URL = "http://model.test/v1/chat/completions"
WORDS = st.text("abé\n ", max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | WORDS | st.just("long " * 99),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=8,
)
REQUESTS = st.tuples(
    st.sampled_from([URL, f"{URL}?v=1", f"{URL}?v=2", URL.replace("v1", "v2"), URL.replace("model", "other")]),
    st.dictionaries(st.sampled_from(["anthropic-beta", "x-model"]), st.sampled_from("ab")),
    st.sampled_from([b"{}", b"{ }", b'{"a":1}', b'{"a":1.0}']),
)


def matches(stored, asked, role="target"):
    exchange, cassette = Exchange("POST", *stored), Cassette(Budget(), {}, keeps=True)
    exchange.status, exchange.ended = 200, True
    exchange.receive(json.dumps(completion("ok")).encode())
    cassette.keep("target", exchange)
    again = Cassette(Budget(), {}, cassette.playback().answers)
    found = again.recall(role, Exchange("POST", *asked))
    assert bool(found) != bool(again.playback().difference)
    assert not again.recall(role, Exchange("POST", *asked)), "an answer is given once"
    return bool(found)


@given(st.lists(WORDS, max_size=6))
def test_packing_loses_nothing(requests):
    answers = [Answer("key", URL, request) for request in requests]
    assert unpacked(packed(answers)) == answers


def test_a_loop_is_stored_in_linear_space():
    answers = [Answer("key", URL, json.dumps({"messages": list(range(n)), "tools": []})) for n in range(200)]
    assert sum(len(answer.request) for answer in packed(answers)) < 2 * len(answers[-1].request)


@given(REQUESTS, REQUESTS)
def test_only_the_same_request_matches(first, second):
    assert matches(first, first) and not matches(first, first, "judge")
    assert matches(first, second) == (first == second)


@pytest.mark.parametrize(
    ("name", "is_ignored"),
    [
        *((name, True) for name in ("Authorization", "x-api-key", "api-key", "key", "x-goog-api-key", "access_token")),
        *((name, False) for name in ("x-portkey-config", "x-portkey-provider", "x-portkey-virtual-key", "max_tokens")),
        *((name, False) for name in ("x-token-budget", "prompt_cache_key", "OpenAI-Project", "api-version")),
    ],
)
def test_only_what_proves_who_asks_is_ignored(name, is_ignored):
    assert matches((URL, {name: "a"}, b"{}"), (URL, {name: "b"}, b"{}")) == is_ignored
    assert matches((f"{URL}?{name}=a", {}, b"{}"), (f"{URL}?{name}=b", {}, b"{}")) == is_ignored


@given(VALUES, VALUES)
def test_a_difference_is_short_and_shows_something(before, after):
    old, new = (Answer("key", URL, json.dumps({"body": value}, sort_keys=True)) for value in (before, after))
    sentence, *lines = describe([old], new).split("\n")
    assert sentence.startswith("The request differs in ")
    assert len(lines) <= 8 and all(len(line) < 170 for line in lines)
    if old.request != new.request:
        removed, added = ([line[2:] for line in lines if line[0] == sign] for sign in "-+")
        assert removed != added


@given(WORDS, WORDS)
def test_cases_with_one_cause_share_one_difference(first, second):
    def difference(question):
        old, new = (Answer("key", URL, json.dumps({"messages": [f"Hi.\nBe {way}.", question]})) for way in "ab")
        return describe([old], new)

    assert difference(first) == difference(second) == "The request differs in messages.0:\n- Be a.\n+ Be b."
