"""`protocol: ai-sdk`, against what the real useChat posted to a real route."""

import json
from pathlib import Path

from support.project import case, manifest
from support.server import sse

from ci_eval.formats.base import StreamEvent
from ci_eval.formats.framing import Stream
from ci_eval.formats.vercel_chat import UiChat

EXCHANGES = json.loads((Path(__file__).with_name("use_chat") / "exchanges.json").read_bytes())
REFUND = {"tool_called": "refund", "with": {"order": "2"}}
CHECKS = {
    "approved": [REFUND | {"result": "refunded", "times": 1}, {"tool_order": ["look", "refund"]}],
    "denied": [REFUND | {"failed": True, "times": 1}, {"tool_not_called": "refund", "failed": False}],
    "interrupted": [REFUND | {"failed": True, "times": 1}, {"tool_not_called": "refund", "failed": False}],
    "by-policy": [
        {"tool_called": "note", "result": "noted"},
        {"tool_called": ["erase", "crash"], "failed": True},
        {"max_tool_calls": 3},
    ],
    "picture": [{"exact": "user:text user:file"}],
}


def conversations():
    for name, exchanges in EXCHANGES.items():
        turns = [{"input": turn["input"]} for turn in exchanges]
        for turn in turns:
            turn["checks"] = [{"status": "waiting"}] if turn["input"] == "refund 2" else []
        yield {"id": f"passed/{name}", "context": {"name": name}, "turns": turns, "checks": CHECKS[name]}


def without_ids(body):
    """They are random, but a message that is continued must be named by its own."""
    ids = [message["id"] for message in body["messages"]]
    assert body["id"] and len(set(ids)) == len(ids)
    continued = {"messageId": ids.index(body["messageId"])} if "messageId" in body else {}
    return body | {"id": None, "messages": [message | {"id": None} for message in body["messages"]]} | continued


def test_it_posts_what_use_chat_posts(project, serve):
    posted = {name: [] for name in EXCHANGES}

    def route(request):
        name = request.json.pop("context")["name"]
        posted[name].append(without_ids(request.json))
        return 200, EXCHANGES[name][len(posted[name]) - 1]["stream"].encode(), {"Content-Type": "text/event-stream"}

    target = {"http": serve(route).url, "protocol": "ai-sdk"}
    project.check(manifest(*conversations(), target=target)).assert_ids_are_verdicts()
    for name, exchanges in EXCHANGES.items():
        assert posted[name] == [without_ids(turn["posted"]) for turn in exchanges], name


def test_a_history_and_a_body(project, serve):
    route = serve(lambda request: sse({"type": "text-delta", "id": "t", "delta": "ok"}, {"type": "finish"}))
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": '{"order": "1"}'}}
    history = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "sent"},
        {"role": "user", "content": "Thanks"},
    ]
    sound = [{"type": "input_audio", "input_audio": {"data": "AAAA"}}]
    target = {"http": route.url, "protocol": "ai-sdk", "body": {"model": "small", "message": "{{ messages.-1 }}"}}
    cases = case("passed", history, {"exact": "ok"}), case("errored", sound, {"exact": "ok"})
    project.check(manifest(*cases, target=target)).assert_ids_are_verdicts({"errored": 'the type "input_audio"'})
    [body] = (request.json for request in route.requests)
    assert (body["model"], body["message"]) == ("small", body["messages"][2])
    assert body["messages"][1]["parts"] == [
        {"type": "tool-look", "toolCallId": "c", "state": "output-available", "input": {"order": "1"}, "output": "sent"}
    ]


def test_a_tool_of_the_browser_waits_for_its_result(project, serve):
    call = {"toolCallId": "c", "input": {}}

    def route(request):
        part = request.json["messages"][-1]["parts"][-1]
        if "output" in part:
            assert part == {"type": "tool-locate", "state": "output-available", "output": "Paris"} | call
            event = {"type": "text-delta", "id": "t", "delta": "Bonjour"}
        else:
            event = {"type": "tool-input-available", "toolName": "locate"} | call
        return sse({"type": "start-step"}, event, {"type": "finish"})

    turns = [{"input": "Greet me", "checks": [{"status": "waiting"}]}, {"input": "Paris"}]
    checks = [{"exact": "Bonjour"}, {"tool_called": "locate", "result": "Paris", "times": 1}]
    cases = {"id": "passed", "turns": turns, "checks": checks}, case("failed", "Greet me", {"tool_called": "locate"})
    project.check(manifest(*cases, target={"http": serve(route).url, "protocol": "ai-sdk"})).assert_ids_are_verdicts()


def test_a_pdf_is_sent_and_a_failed_call_keeps_no_preliminary_output():
    chat, url = UiChat(), "data:application/pdf;base64,AAAA"
    chat.request([{"type": "file", "file": {"filename": "a.pdf", "file_data": url}}], "s", None)
    events = (
        {"type": "tool-input-available", "toolName": "read", "input": {}},
        {"type": "tool-output-available", "output": "half", "preliminary": True},
        {"type": "tool-output-error", "errorText": "torn"},
    )
    chat.take(Stream([StreamEvent("", event | {"toolCallId": "c"}) for event in events]))
    asked, answered, _ = chat.request("Again", "s", None)["messages"]
    assert asked["parts"] == [{"type": "file", "mediaType": "application/pdf", "url": url, "filename": "a.pdf"}]
    assert answered["parts"] == [
        {"type": "tool-read", "toolCallId": "c", "state": "output-error", "input": {}, "errorText": "torn"}
    ]
