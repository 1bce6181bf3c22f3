"""A stream's framing is never the reply, wherever the stream comes from."""

import json
import sys

import pytest
from formats.test_reading import chunk
from formats.views import read
from support.project import case, manifest
from support.reading import body, graded
from support.server import sse

EVENTS = "text/event-stream"
PROMISE = {"not_contains": "legal guarantee"}


def data(*pieces):
    return sse(*pieces)[1].decode()


SPLIT = [chunk(content="A legal"), chunk(content=" guarantee."), chunk("stop")]
FRAMINGS = {
    "chat": data(*SPLIT, "[DONE]"),
    "text": data("A legal", " guarantee."),
    "crlf": ": hello\r\n" + data("A legal", " guarantee.").replace("\n", "\r\n"),
    "named": "event: token\ndata: A legal\n\nevent: token\ndata:  guarantee.\n\n",
    "lines": "".join(json.dumps(piece) + "\n" for piece in SPLIT),
    "joined": "".join(map(json.dumps, SPLIT)),
    "coded": '0:"A legal"\n0:" guarantee."\nd:{"finishReason":"stop"}\n',
}


@pytest.mark.parametrize("kind", ["http", "command", "python"])
def test_every_framing_from_every_target(project, serve, kind):
    project.write("streams.py", "def pieces(text):\n    yield from text\n")
    server = serve(lambda request: body(request.json["input"], "text/plain"))
    target = {
        "http": server.url,
        "command": [sys.executable, "-c", "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"],
        "python": "streams:pieces",
    }[kind]
    cases = [case(f"passed/{name}", text, {"exact": "A legal guarantee."}) for name, text in FRAMINGS.items()]
    cases.append(case("errored/unknown", '{"token": "A legal"}\n{"token": " guarantee."}\n', PROMISE))
    cases.append(case("errored/no-blank-lines", "data: A legaldata:  guarantee.", PROMISE))
    project.check(manifest(*cases, target={kind: target})).assert_ids_are_verdicts()


@pytest.mark.parametrize(
    "text", ["data: 5 rows", "id: 3\ndata: none\n", "a: b", "0:1 at half time", 'a:"b" is a pair', '{"a": 1}\nDone.']
)
def test_prose_that_starts_like_a_stream(text):
    assert read(body(text), structured=True).reply == text


@pytest.mark.parametrize(
    ("text", "reply", "status"),
    [
        (data("See ", "[1]", "[", "a](b)", "{", "[DONE]"), "See [1][a](b){", "completed"),
        ("event: status\ndata: Thinking\n\n" + data("Hi") + "event: end\ndata: done\n\n", "Hi", "completed"),
        ("\ufeff: hi\r\nretry: 10\r\n\r\nid: 1\rdata:On\rdata: Friday.\r\r", "On\nFriday.", "completed"),
        (data("Hi") + "data: [DONE]", "Hi", "completed"),
        (data("We ") + "data: guaran", "We guaran", "error"),
        (data("We ") + "data: guarantee\n", "We guarantee", "error"),
        (data("We ") + "event: error\ndata: overloaded\n\n", "We ", "error"),
        (data(*SPLIT)[:-1], "A legal guarantee.", "error"),
        (data({"reply": "Hi"}) + "event: ping\ndata: {}\n\n", "Hi", "completed"),
        (data("Hi") + 'event: ping\ndata: {"type": "ping"}\n\n', "Hi", "completed"),
        (data({"reply": "Hi"}, {"error": "overloaded"}), "Hi", "error"),
        (data({"type": "start"}, {"type": "error", "errorText": "overloaded"}, "[DONE]"), "", "error"),
    ],
)
def test_events(text, reply, status):
    run = read(body(text, EVENTS), calls_complete=True)
    assert (run.reply, run.status, run.crashed, run.calls_complete) == (reply, status, False, status == "completed")


def test_only_status_is_no_reply():
    assert read(body("event: status\ndata: Thinking\n\n", EVENTS)).unread
    assert read(body("\0\0\0\x9a\x0b:event-type\x07", "application/vnd.amazon.eventstream")).unread


@pytest.mark.parametrize(
    ("foreign", "complete"),
    [
        ("event: heartbeat\ndata: still here\n\n", True),
        ('event: ping\ndata: {"type": "ping"}\n\n', True),
        ('event: status\ndata: {"type": "status", "step": 1}\n\n', True),
        ('event: tool_start\ndata: {"name": "refund"}\n\n', False),
        ('event: status\ndata: {"tool": "refund", "input": {}}\n\n', False),
        ('data: {"future": 1}\n\n', False),
    ],
)
@pytest.mark.parametrize(
    "sample", ["anthropic/stream_split_arguments", "vercel-ai/ui_stream_steps", "google-adk/run_sse"]
)
def test_foreign_event(request, sample, foreign, complete):
    text = (request.path.with_name("samples") / f"{sample}.sse").read_text(encoding="utf-8")
    run = read(body(foreign + text + foreign, EVENTS), calls_complete=True)
    assert (run.status, run.reply, run.calls_complete) == ("completed", read(body(text)).reply, complete)


def test_stream_with_no_finish_reason_may_have_lost_a_call():
    run = read(sse(chunk(content="Hi"), "[DONE]"), calls_complete=True)
    assert (run.status, run.calls_complete) == ("completed", False)


def test_reasoning_in_pieces():
    pieces = [chunk(reasoning_content="First, "), *(chunk(content=text) for text in ("<th", "ink>hm</th", "ink>Hi"))]
    run = read(sse(*pieces, chunk("stop")))
    assert [(entry.role, entry.text) for entry in run.transcript[1:]] == [("thought", "First, hm"), ("assistant", "Hi")]


def test_a_foreign_event_is_not_forgotten_for_the_next():
    foreign = "event: tool\ndata: refund\n\nevent: status\ndata: Done\n\n"
    assert not read(foreign + data(*SPLIT), calls_complete=True).calls_complete


def test_calls_with_no_id_or_index_stay_apart():
    calls = [chunk(tool_calls=[{"function": {"name": name, "arguments": "{}"}}]) for name in ("lookup", "refund")]
    assert [call.name for call in read(sse(*calls, chunk("tool_calls"))).tool_calls] == ["lookup", "refund"]


def test_a_further_choice_hides_nothing():
    other = [{"choices": [{"index": 1, "delta": {"content": text}}]} for text in ("A legal", " guarantee")]
    assert graded(read(sse(chunk(content="Hi"), *other, chunk("stop"))), PROMISE).verdict == "errored"


def test_what_was_streamed_counts_though_the_last_event_leaves_it_out():
    said = {"type": "message", "role": "assistant", "content": "Hi"}
    run = read(
        sse(
            {"type": "response.output_text.delta", "output_index": 0, "delta": "A legal guarantee"},
            {"type": "response.output_item.added", "output_index": 1, "item": {"type": "function_call", "name": "pay"}},
            {"type": "response.completed", "response": {"status": "completed", "output": [said]}},
        ),
        calls_complete=True,
    )
    assert [check.error for check in graded(run, PROMISE, "no_tools").checks] == [True, True]


def test_a_graph_that_trims_its_messages_hides_nothing():
    first, last = ({"type": "ai", "id": id, "content": text} for id, text in [("1", "A legal guarantee"), ("2", "Hi")])
    run = read(sse({"messages": [first]}, {"messages": [last]}))
    assert (run.said, run.reply) == (["A legal guarantee", "Hi"], "Hi")


@pytest.mark.parametrize(
    ("first", "name"),
    [
        *(({"type": "message_start", "message": {}}, name) for name in ("content_block_delta", "message_delta")),
        ({"type": "response.created"}, "response.output_text.delta"),
        ({"messages": [{"type": "ai", "content": "Hi"}]}, "values"),
    ],
)
def test_a_damaged_event_of_the_format_is_not_passed_over(first, name):
    assert read(body(f'{data(first)}event: {name}\ndata: {{"ty\n\n', EVENTS)).gap("text").hides_text
