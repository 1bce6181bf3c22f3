"""Storing a model's answers, matching requests, and saying how two differ."""

import json
import random
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.server import completion

from ci_eval.errors import NO_KEY, NoKey
from ci_eval.evidence.exchange import Exchange
from ci_eval.model.answers import Answer, packed, unpacked
from ci_eval.model.large_values import LargeValues
from ci_eval.reuse import times
from ci_eval.reuse.cassette import Cassette
from ci_eval.reuse.differences import describe
from ci_eval.reuse.fresh import fresh_ids, why_not_reusable
from ci_eval.reuse.rules import MatchRules
from ci_eval.run.budget import Budget
from ci_eval.syntax.patterns import plain_pattern
from ci_eval.text import masking

BASE = "http://model.test/v1"
URL = f"{BASE}/chat/completions"
WORDS = st.text("abé\n ", max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | WORDS | st.just("long " * 99),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=8,
)
REQUESTS = st.tuples(
    st.sampled_from([URL, f"{URL}?v=1", f"{URL}?v=2", URL.replace("v1", "v2"), URL.replace("model", "other")]),
    st.dictionaries(st.sampled_from(["anthropic-beta", "x-model"]), st.sampled_from("ab")),
    st.sampled_from([b"{}", b'{"a":1}', b'{"a":1.0}', b'{"a":"1"}', b'{"a":{"b":1,"c":1}}', b'{"a":{"c":1,"b":1}}']),
)
RANDOM = random.Random(0)
IDS = {
    "uuid": lambda: str(uuid.UUID(int=RANDOM.getrandbits(128))),
    "hex": lambda: f"a{RANDOM.getrandbits(28):07x}",
    "prefixed": lambda: "ord_7" + "".join(RANDOM.choices("ghijkXYZ0123", k=13)),
    "numbered": lambda: f"ORD-{RANDOM.randrange(10**7, 10**8)}",
}
FORMATS = [
    *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y", "%m/%d/%Y", "%c"),
    *("%A, %B %d, %Y", "%a %b %d %Y", "%d %B %Y at %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d (%A)"),
]


def ask(text, url=URL, **headers):
    return url, headers, json.dumps({"messages": [{"role": "user", "content": text}]}).encode()


def answered(exchange, said, seconds=0.0, headers=None):
    exchange.status, exchange.ended, exchange.seconds, exchange.answer_headers = 200, True, seconds, headers or {}
    exchange.receive(said if isinstance(said, bytes) else json.dumps(completion(said)).encode())
    return exchange


def play(requests, stored=(), others=(), *, said="ok", own=("", None), role="target", rules=None, **answer):
    """One trial. `given` has the answer to each request, or None where it was sent."""
    fresh = fresh_ids([stored, *others])
    cassette, found = Cassette(Budget(), {}, stored, keeps=True, rules=rules, fresh=fresh), []
    cassette.begin(*own)
    for request in requests:
        exchange = Exchange("POST", *request, below=request[0].removeprefix(BASE))
        found.append(cassette.recall(role, exchange))
        if not found[-1]:
            cassette.keep(role, answered(exchange, said, **answer))
    playback = cassette.playback()
    # As it would come from a file.
    answers = msgspec.json.decode(msgspec.json.encode(playback.answers), type=list[Answer])
    return SimpleNamespace(**playback._asdict() | {"given": found, "answers": answers})


def matches(stored, asked, role="target", **options):
    again = play([asked, asked], play([stored], **options).answers, role=role, **options)
    assert not again.given[1], "an answer is given once"
    return bool(again.given[0])


def said_in(answer):
    exchange = Exchange("POST", URL, {})
    exchange.take_stored(answer)
    return exchange.answer


@pytest.fixture
def travel(monkeypatch):
    """Sets the clock, and gives the time."""

    def to(day):
        moment = datetime(2030, 1, 1, 9, 30, 5, 7, tzinfo=UTC) + timedelta(days=day, minutes=day * 7)
        monkeypatch.setattr(times, "_STARTED", moment.timestamp())
        monkeypatch.setattr(times, "time", SimpleNamespace(time=moment.timestamp))
        return moment

    return to


@given(st.lists(st.tuples(WORDS, WORDS), max_size=6), st.lists(st.sampled_from(["", "a" * 400, "b" * 400])))
def test_packing_loses_nothing(requests, lines):
    answers = [Answer("2-", URL, "\n".join([text, *lines]), values=values) for text, values in requests]
    stored = list(map(LargeValues().stored, packed(answers)))
    assert unpacked(list(map(LargeValues().restored, stored))) == answers
    assert sum(answer.request.count("a" * 400) for answer in stored) <= 1


def test_a_loop_is_stored_in_linear_space():
    answers = [Answer("key", URL, json.dumps({"messages": list(range(n)), "tools": []})) for n in range(200)]
    assert sum(len(answer.request) for answer in packed(answers)) < 2 * len(answers[-1].request)


def test_a_damaged_file_cannot_grow_or_redirect():
    assert len(unpacked([Answer("2-", URL, "ab", shared=(2**40, 2**40))] * 60)[-1].request) < 200
    with pytest.raises(ValueError, match="does not hold"):
        LargeValues().restored(Answer("2-", URL, "", repeats=[("body", 0, "none")]))
    with pytest.raises(ValueError, match="over the limit"):
        list(map(LargeValues().restored, [Answer("2-", URL, "a" * 999, shared=(2**40, 0))] * 2000))
    headers = {"x-ratelimit-limit": "5", "set-cookie": "a=b", "openai-organization": "acme"}
    [answer] = play([ask("hi")], headers=headers).answers
    assert answer.headers == {"x-ratelimit-limit": "5"}
    answer.headers |= {"location": "/", "x-request-id": "a\r\nb: c", "x-goog-upload-url": "http://other.test/"}
    answer.media_type, answer.values = "a\r\nb: c", ""
    [found] = play([ask("hi")], [answer]).given
    assert (found.headers, found.media_type) == ({"x-ratelimit-limit": "5"}, "application/json")


@given(REQUESTS, REQUESTS)
def test_only_the_same_request_matches(first, second):
    assert matches(first, first) and not matches(first, first, "judge")
    assert matches(first, second) == (first == second)


def test_what_the_model_never_sees_is_left_out():
    first = URL, {"X-Session-Id": "a", "Idempotency-Key": "a"}, b'{"a":1,"b":2,"user":"a","metadata":{"run":1}}'
    assert matches(first, (URL, {"X-Session-Id": "b"}, b'{ "b": 2, "a": 1, "prompt_cache_key": "b" }'))
    assert not matches((URL, {}, b'{"a":{"user":"a"}}'), (URL, {}, b'{"a":{"user":"b"}}'))


FIXED = st.sampled_from(
    [
        *("3f2504e0-4f89-41d3-9a0c-0305e82c3301", "9b1deb4d", "ORD-12345678", "gpt-4o-2024-08-06", "1234567"),
        *("2031-03-01", "March 4, 2019", "Monday", "1500000000", "2019-03-04T10:00:00Z", "OS Version: 1"),
        *("⟦uuid⟧", "0.1234567", "QUJD" * 70, "é\n"),
    ]
)


@given(st.lists(FIXED, min_size=1, max_size=4), st.sampled_from(list(IDS)), st.data())
def test_any_change_to_a_fixed_value_is_a_miss(fixed, kind, data):
    text = " ".join(fixed)
    place = data.draw(st.integers(0, len(text) - 1))
    changed = text[:place] + data.draw(st.sampled_from(["", "0", "1", "a", "z", "-", "11"])) + text[place + 1 :]

    def request(text):
        return [ask(f"Ticket {IDS[kind]()}. Use ({text}). It is {datetime.now(UTC).isoformat()}.")]

    first, *others = (play(request(text)).answers for _ in range(3))
    assert play(request(text), first, others).given[0]
    again = play(request(changed), first, others)
    assert bool(again.given[0]) == (changed == text) == (not again.difference)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=4), st.sampled_from(list(IDS)), st.data())
def test_fresh_ids_are_paired_one_to_one(used, kind, data):
    def requests(numbers):
        ids = [IDS[kind]() for _ in range(3)]
        return [ask(f"Step {step}: see {ids[number]}") for step, number in enumerate(numbers)]

    new = data.draw(st.lists(st.integers(0, 2), min_size=len(used), max_size=len(used)))
    first, second = (play(requests(used)).answers for _ in range(2))
    is_same = list(map(used.index, used)) == list(map(new.index, new))
    assert all(play(requests(new), first, [second]).given) == is_same


@pytest.mark.parametrize(
    ("ids", "said", "new"),
    [
        (["a1b2c3d4"], "ok", "b1b2c3d4"),  # One trial is no evidence.
        (["a1b2c3d4", "a2b2c3d4", "a2b2c3d4"], "ok", "b1b2c3d4"),  # Not fresh each time.
        (["a1b2c3d4", "a2b2c3d4"], "{}", "b1b2c3d4"),  # The model chose it.
        (["a1b2c3d4", "a2b2c3d4"], "ok", "REFUND99"),
        (["a1b2c3d4", "a2b2c3d4"], "ok", "a1b2c3d4e"),
        (["100000", "200000"], "ok", "300000"),
    ],
)
def test_an_id_is_fixed_without_evidence(ids, said, new):
    first, *others = (play([ask("hi"), ask(f"See {id}")], said=said.format(id)).answers for id in ids)
    assert [bool(found) for found in play([ask("hi"), ask(f"See {new}")], first, others).given] == [True, False]


def test_a_fresh_id_in_a_header_and_a_fixed_one():
    def request(tenant):
        return [ask("hi", **{"x-run": IDS["uuid"](), "x-tenant": tenant})]

    first, second = (play(request("acme01")).answers for _ in range(2))
    assert play(request("acme01"), first, [second]).given[0]
    for tenant in "acme02", "other":
        assert play(request(tenant), first, [second]).difference == "The request differs in the header x-tenant."


def test_a_trial_that_went_on_live_can_be_reused():
    def requests(last):
        return [ask(f"See {(id := IDS['uuid']())}"), ask(f"{last} {id}")]

    first, second = (play(requests("Old")).answers for _ in range(2))
    assert play(requests("Old"), first, [second]).answers == first
    carried = [play(requests("New"), one, [other]).answers for one, other in ((first, second), (second, first))]
    assert all(play(requests("New"), carried[0], carried[1:]).given)


@pytest.mark.parametrize("form", [*FORMATS, "%H:%M", "epoch"])
def test_now_matches_now_and_no_other_time(travel, form):
    def written(moment):
        return str(int(moment.timestamp())) if form == "epoch" else moment.strftime(form)

    old = written(travel(0))
    stored = play([ask(f"It is {old}.")], said=f"So it is {old}!").answers
    for day in 1, 21, 150:
        new = written(now := travel(day))
        again = play([ask(f"It is {new}.")], stored)
        assert again.replaced_now and said_in(again.given[0]).reply == f"So it is {new}!"
        assert not play([ask(f"It is {written(now + timedelta(days=1, hours=1))}.")], stored).given[0]
    assert not play([ask(f"It is {old}.")], stored).replaced_now
    fixed = play([ask(f"It is {old}.")]).answers
    assert not play([ask(f"It is {new}.")], fixed).given[0]


def in_pieces(protocol, text, size):
    """An answer that streams a call with this text as its argument."""
    arguments = json.dumps({"path": f"a\n{text}/b"})
    pieces = [arguments[start : start + size] for start in range(0, len(arguments), size)]
    if protocol == "whole":
        return json.dumps(completion(calls=[("read", json.loads(arguments))])).encode()
    if protocol == "openai":
        calls = [{"id": "c", "function": {"name": "read"}}, *({"function": {"arguments": piece}} for piece in pieces)]
        choices = [{"delta": {"tool_calls": [call | {"index": 0}]}} for call in calls]
        choices.append({"delta": {}, "finish_reason": "tool_calls"})
        events = [{"object": "chat.completion.chunk", "choices": [choice | {"index": 0}]} for choice in choices]
    else:
        block = {"type": "tool_use", "id": "c", "name": "read", "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events = [
            {"type": "message_start", "message": {"type": "message", "role": "assistant", "content": []}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
            {"type": "message_stop"},
        ]
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


@given(
    st.sampled_from(["whole", "openai", "anthropic"]),
    st.integers(1, 30),
    st.sampled_from([*IDS, "session", "/tmp/{}/files", "C:\\Temp\\{}\\files", "/tmp/é {}", "ignored"]),
)
def test_a_stored_answer_gives_the_new_value(protocol, size, kind):
    def trial(*stored):
        session, folder = IDS["uuid"](), kind.format(IDS["hex"]()) if "{}" in kind else None
        text = folder or {"session": session, "ignored": f"T-{RANDOM.randrange(99, 9999)}"}.get(kind) or IDS[kind]()
        said, rules = in_pieces(protocol, text, size), MatchRules([plain_pattern(r"T-\d+")])
        return text, play([ask(f"Use {text} now")], *stored, said=said, own=(session, folder), rules=rules)

    first, second = (trial()[1].answers for _ in range(2))
    text, again = trial(first, [second])
    assert said_in(again.given[0]).calls[0].arguments == {"path": f"a\n{text}/b"}


def test_a_credential_matches_by_its_variable():
    def trial(key, *stored, **variables):
        return play([ask("hi", Authorization=f"Bearer {key}")], *stored, rules=MatchRules(variables=variables))

    stored = trial("old", MY_KEY="old").answers
    assert stored[0].credentials == ("MY_KEY",)
    assert trial("new", stored, MY_KEY="new").given[0] and trial(NO_KEY, stored, MY_KEY=NO_KEY).given[0]
    assert "the header authorization" in trial("wrong", stored, MY_KEY="old").difference
    assert trial("two", stored, MY_KEY="old", OTHER_KEY="two").difference.endswith("- MY_KEY\n+ OTHER_KEY")
    assert not trial("another", trial("literal").answers).given[0]
    with pytest.raises(NoKey, match="OTHER_KEY"):
        trial(NO_KEY, stored, OTHER_KEY=NO_KEY)


@pytest.mark.parametrize(("timeout", "is_reused"), [("600", True), ("2.5", True), ("1", False), ("NOT_GIVEN", True)])
def test_a_stated_timeout_must_allow_the_answer(timeout, is_reused):
    assert matches(ask("hi"), ask("hi", **{"X-Stainless-Read-Timeout": timeout}), seconds=2) == is_reused


def test_uploads_and_binary_bodies():
    def upload(boundary, content):
        body = b"--%s\r\nname: file\r\n\r\n%s\r\n--%s--\r\n" % (boundary, content, boundary)
        return f"{BASE}/files", {"Content-Type": f"multipart/form-data; boundary={boundary.decode()}"}, body

    for old, new in (b"30 days", b"TODO"), (b"\xff\x00", b"\xfe\x00"):
        assert matches(upload(b"one", old), upload(b"other", old), said=b"{}")
        assert not matches(upload(b"one", old), upload(b"one", new), said=b"{}")
        assert not matches((f"{BASE}/files", {}, old), (f"{BASE}/files", {}, new), said=b"{}")
    speech, exchange = [ask("hi", f"{BASE}/audio/speech")], Exchange("POST", URL, {})
    exchange.take_stored(play(speech, play(speech, said=b"\xff\xfb").answers).given[0])
    assert exchange.received == b"\xff\xfb"


def test_a_background_response_is_stored_with_its_polls():
    start = f"{BASE}/responses", {}, b'{"background": true}'
    assert matches(start, start, said=b'{"id": "r", "object": "response", "status": "queued", "output": []}')


def test_a_lookup_that_is_new_or_gone_does_not_end_the_replay():
    embed, said = ask("hi", f"{BASE}/embeddings"), json.dumps(completion("ok")).encode()
    for old, new in ([embed], []), ([], [embed]):
        again = play([*new, ask("hi")], play([*old, ask("hi")], said=said).answers, said=said)
        assert (again.difference, again.reused) == (None, 1)
    upload = ask("hi", f"{BASE}/files")
    assert play([ask("hi")], play([upload, ask("hi")]).answers).difference


@pytest.mark.parametrize("protocol", ["whole", "openai"])
def test_a_password_that_is_a_word_is_put_back_and_never_stored(monkeypatch, protocol):
    monkeypatch.setattr(masking, "_values", set())
    masking.add("postgres")
    stored = play([ask("Use postgres")], said=in_pieces(protocol, "postgres", 3)).answers
    assert stored and "postgres" not in repr(stored) + repr(said_in(stored[0]))
    assert said_in(play([ask("Use postgres")], stored).given[0]).calls[0].arguments == {"path": "a\npostgres/b"}
    assert not play([ask("hi")], said=in_pieces(protocol, " sk-" + "A1" * 20, 3)).answers
    masking._values.clear()
    assert "secret" in play([ask("Use postgres")], stored).difference


@pytest.mark.parametrize(("is_at_once", "seconds"), [(True, 10), (False, 20)])
def test_requests_overlap_only_if_they_still_do(monkeypatch, is_at_once, seconds):
    monkeypatch.setattr("ci_eval.reuse.overlap._LONGEST_HOLD_SECONDS", 5 if is_at_once else 0.01)
    cassette, taken = Cassette(Budget(), {}, play([ask("a"), ask("b")], seconds=10).answers), []
    threads = [
        threading.Thread(target=lambda text=text: taken.append(cassette.recall("target", Exchange("POST", *ask(text)))))
        for text in "ab"
    ]
    started = time.monotonic()
    for thread in threads:
        thread.start()
        thread.join(0 if is_at_once else None)
    for thread in threads:
        thread.join()
    assert sum(answer.seconds for answer in taken) + time.monotonic() - started == pytest.approx(seconds, abs=1)


def test_a_run_that_records_says_what_to_ignore():
    def trials(text, said=lambda n: "ok"):
        return [play([ask("hi"), ask(text(n))], said=said(n)).answers for n in (1, 2)]

    assert r"`ignore: ['took [\d.]+']`" in why_not_reusable(trials(lambda n: f"It took 0.{n} s"))
    assert not why_not_reusable(trials(lambda n: f"See {IDS['uuid']()}"))
    assert not why_not_reusable(trials(lambda n: f"You said {n}", str))


@given(VALUES, VALUES)
def test_a_difference_is_short_and_shows_something(before, after):
    old, new = (Answer("2-", URL, json.dumps({"body": value}, sort_keys=True)) for value in (before, after))
    sentence, *lines = describe([old], new).split("\n")
    assert sentence.startswith("The request differs in ")
    assert len(lines) <= 8 and all(len(line) < 170 for line in lines)
    if old.request != new.request:
        removed, added = ([line[2:] for line in lines if line[0] == sign] for sign in "-+")
        assert removed != added


@given(WORDS, WORDS)
def test_cases_with_one_cause_share_one_difference(first, second):
    def difference(question):
        old, new = (Answer("2-", URL, json.dumps({"messages": [f"Hi.\nBe {way}.", question]})) for way in "ab")
        return describe([old], new)

    assert difference(first) == difference(second) == "The request differs in messages.0:\n- Be a.\n+ Be b."


def test_a_day_and_month_that_change_places_are_a_change(monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime(2031, 3, 7, tzinfo=zone)

    monkeypatch.setattr(times, "datetime", Clock)
    monkeypatch.setattr(times, "is_now", lambda text: True)
    assert not matches(ask("It is 03/07/2031."), ask("It is 07/03/2031."))
    assert matches(ask("It is 03/07/2031."), ask("It is 03/08/2031."))
    assert matches(ask("It is 03/03/2031."), ask("It is 04/03/2031."))


def test_an_id_is_fresh_whichever_of_two_requests_brought_it_in():
    def requests(order):
        id = IDS["uuid"]()
        return [ask(f"Agent {id} started."), ask(f"Work as {id} now.")][::order]

    first, second = (play(requests(order)).answers for order in (1, -1))
    assert None not in play(requests(1), first, [second]).given
