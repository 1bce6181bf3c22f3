"""Ollama chat."""

from ci_eval.formats.base import Json, StreamEvent
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript


def _is_response(value: Json) -> bool:
    return "done" in value and isinstance(value.get("message"), dict)


def response(value: Json, into: Transcript) -> bool:
    if not _is_response(value):
        return False
    into.messages([{"role": "assistant", "content": "", **value["message"]}])
    if not value["done"]:
        into.cut_off()
    into.stop(value.get("done_reason"))
    into.spent(value, value.get("model"))
    return True


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not any(map(_is_response, objects(events))):
        return False
    # An agent may stream several responses, one after another.
    responses: list[list[Json]] = [[]]
    for chunk in into.own_events(events, _is_response):
        responses[-1].append(chunk)
        if chunk["done"]:
            responses.append([])
    for chunks in filter(None, responses):
        response(_joined(chunks), into)
    return True


def _joined(chunks: list[Json]) -> Json:
    texts = {key: "".join(chunk["message"].get(key) or "" for chunk in chunks) for key in ("content", "thinking")}
    calls = [call for chunk in chunks for call in chunk["message"].get("tool_calls") or []]
    return chunks[-1] | {"message": {**texts, "tool_calls": calls}}


FORMAT = Format(response=response, stream=stream)
