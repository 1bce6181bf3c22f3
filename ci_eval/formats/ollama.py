"""Ollama chat."""

from ci_eval.formats.events import objects
from ci_eval.formats.transcript import Event, Format, Json, Transcript


def _is_response(value: Json) -> bool:
    return "done" in value and isinstance(value.get("message"), dict)


def response(value: Json, into: Transcript) -> bool:
    if not _is_response(value):
        return False
    into.messages([{"role": "assistant", "content": "", **value["message"]}])
    if not value["done"]:
        into.cut_off()
    into.stop(value.get("done_reason"))
    into.spent(value, ("prompt_eval_count",), ("eval_count",))
    return True


def stream(events: list[Event], into: Transcript) -> bool:
    chunks = [chunk for chunk in objects(events) if _is_response(chunk)]
    if not chunks:
        return False
    into.has_gap |= len(chunks) < len(events)
    content = "".join(chunk["message"].get("content") or "" for chunk in chunks)
    calls = [call for chunk in chunks for call in chunk["message"].get("tool_calls") or []]
    return response(chunks[-1] | {"message": {"content": content, "tool_calls": calls}}, into)


FORMAT = Format(response=response, stream=stream)
