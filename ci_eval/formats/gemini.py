"""Gemini generateContent, in the wire's camelCase or the SDK's snake_case."""

import re
from typing import Any

from ci_eval.formats.base import Json, StreamEvent, snake_fields
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript

_SILENT = {"thought", "thought_signature", "inline_data", "file_data", "media_resolution", "media_processing"}
_SILENT |= {"audio_transcription"}
_HISTORY = "automatic_function_calling_history"
_ENVELOPE = {
    "usage_metadata",
    "candidates",
    "model_version",
    "response_id",
    "create_time",
    "sdk_http_response",
    _HISTORY,
}


def _is_response(value: Json) -> bool:
    candidates = value.get("candidates")
    if isinstance(candidates, list) and candidates and isinstance(candidates[0], dict):
        first = snake_fields(candidates[0])
        return "finish_reason" in first or (isinstance(first.get("content"), dict) and "parts" in first["content"])
    # With no candidate, it is a blocked prompt or a stream's closing count.
    fields = snake_fields(value)
    usage = fields.get("usage_metadata")
    return "prompt_feedback" in fields or (
        isinstance(usage, dict) and "prompt_token_count" in snake_fields(usage) and fields.keys() <= _ENVELOPE
    )


def response(value: Json, into: Transcript) -> bool:
    if not _is_response(value):
        return False
    _read([snake_fields(value)], into, streamed=False)
    return True


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not any(map(_is_response, objects(events))):
        return False
    chunks = [snake_fields(chunk) for chunk in into.own_events(events, _is_response)]
    for request in [chunks] if any(chunk.get(_HISTORY) for chunk in chunks) else _by_request(chunks):
        _read(request, into, streamed=True)
    return True


def _by_request(chunks: list[Json]) -> list[list[Json]]:
    """An agent may stream several responses, one after another. Each has its own id, and its own count of tokens."""
    requests: list[list[Json]] = []
    finished = None
    for chunk in chunks:
        if not requests or (finished and chunk.get("response_id", finished) != finished):
            requests.append([])
            finished = None
        requests[-1].append(chunk)
        if any("finish_reason" in snake_fields(candidate) for candidate in chunk.get("candidates", [])):
            finished = chunk.get("response_id")
    return requests


def _read(chunks: list[Json], into: Transcript, *, streamed: bool) -> None:
    earlier = len(into.calls)
    chunks = _after_history(chunks, into)
    ran_tools = len(into.calls) > earlier
    parts: list[Json] = []
    last: Json = {}
    for chunk in chunks:
        first, *others = [snake_fields(candidate) for candidate in chunk.get("candidates", [])] or [{}]
        parts += (own := _parts(first))
        last = first if "finish_reason" in first or own else last
        if others:
            into.unknown("a further candidate", others)
    into.step()
    into.blocks(_with_whole_calls(parts))
    if any("block_reason" in snake_fields(chunk["prompt_feedback"]) for chunk in chunks if "prompt_feedback" in chunk):
        into.refusal(None)
    elif "finish_reason" not in last and streamed:
        into.cut_off()
    into.stop(last.get("finish_reason"), last.get("finish_message"))
    if not ran_tools:
        # After a history the count covers only the last request, and a partial count could pass a budget.
        counted = next((chunk for chunk in reversed(chunks) if chunk.get("usage_metadata")), {})
        into.spent(counted.get("usage_metadata"), counted.get("model_version"))
    elif all(map(into.open_calls.is_answered, into.calls)):
        into.shows_whole_loop()


def _parts(candidate: Json) -> list[Json]:
    return [snake_fields(part) for part in (candidate.get("content") or {}).get("parts") or []]


def _after_history(chunks: list[Json], into: Transcript) -> list[Json]:
    """When the SDK runs the tools itself, earlier requests are in a history. Gives the chunks of the last request."""
    history = max((chunk.get(_HISTORY, []) for chunk in chunks), key=len)
    into.messages(history)
    if not history or not into.calls:
        return chunks
    start = next(index for index, chunk in enumerate(chunks) if len(chunk.get(_HISTORY, [])) == len(history))
    # The history may hold a streamed message in pieces.
    earlier = [part for chunk in chunks[:start] for first in chunk.get("candidates", [])[:1] for part in _parts(first)]
    into.suspect("the earlier chunks", "".join(part.get("text", "") for part in earlier if not part.get("thought")))
    return chunks[start:]


def _with_whole_calls(parts: list[Json]) -> list[Json]:
    """Join the calls whose arguments were streamed in pieces."""
    joined: list[Json] = []
    call: Json = {}
    for part in parts:
        piece = snake_fields(part.get("function_call"))
        if "function_call" not in part or not (
            call.get("will_continue") or piece.keys() & {"partial_args", "will_continue"}
        ):
            joined.append(part)
            continue
        if "name" in piece or not call:
            call = {"args": {}, **piece}
            joined.append({"function_call": call})
        call["will_continue"] = piece.get("will_continue")
        for argument in map(snake_fields, piece.get("partial_args", [])):
            _set_argument(call, argument)
    return joined


def _set_argument(call: Json, argument: Json) -> None:
    if not call.get("unread") and (key := re.fullmatch(r"\$\.(\w+)", argument.get("json_path", ""))):
        value: Any = argument.get("number_value", argument.get("bool_value"))
        if "string_value" in argument:
            value = (call["args"].get(key[1]) or "") + argument["string_value"]
        call["args"][key[1]] = call["args"].get(key[1]) if value is None else value
    else:
        call["unread"] = True


def block(value: Json, into: Transcript) -> bool:
    part = snake_fields(value)
    kinds = {key for key in part if key not in _SILENT and not key.endswith("_metadata")}
    if len(kinds) != 1:
        return not kinds
    kind = kinds.pop()
    if kind == "text":
        (into.thought if part.get("thought") else into.text)(part["text"])
        return True
    body = snake_fields(part[kind]) if isinstance(part[kind], dict) else {}
    tool = str(body.get("tool_type", "")).lower()
    if kind in ("function_call", "tool_call"):
        unread = body.get("unread") or body.get("will_continue")
        into.call(body.get("name") or tool, None if unread else body.get("args", {}), body.get("id"))
    elif kind in ("function_response", "tool_response"):
        answer = body.get("response") or {}
        failed = answer.get("error") is not None
        result = answer["error"] if failed else answer.get("result", answer) if len(answer) == 1 else answer or None
        into.result(body.get("id"), result, failed=failed, name=body.get("name") or tool)
    elif kind == "executable_code":
        into.call("code_execution", {key: body[key] for key in body if key != "id"}, body.get("id"))
    elif kind == "code_execution_result":
        into.result(
            body.get("id"), body.get("output"), failed=body.get("outcome") != "OUTCOME_OK", name="code_execution"
        )
    else:
        return False
    return True


FORMAT = Format(response=response, block=block, stream=stream)
