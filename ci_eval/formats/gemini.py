"""Gemini generateContent, in the wire's camelCase or the SDK's snake_case."""

import functools
import re
from typing import Any

from ci_eval.formats.events import objects
from ci_eval.formats.transcript import Event, Format, Json, Transcript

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


@functools.lru_cache(maxsize=512)
def _snake(key: str) -> str:
    return re.sub("[A-Z]", lambda match: "_" + match[0].lower(), key)


def _fields(value: Json | None) -> Json:
    return {_snake(key): item for key, item in (value or {}).items() if item is not None}


def _is_response(value: Json) -> bool:
    candidates = value.get("candidates")
    if isinstance(candidates, list) and candidates and isinstance(candidates[0], dict):
        first = _fields(candidates[0])
        return "finish_reason" in first or (isinstance(first.get("content"), dict) and "parts" in first["content"])
    # With no candidate, it is a blocked prompt or a stream's closing count.
    fields = _fields(value)
    usage = fields.get("usage_metadata")
    return "prompt_feedback" in fields or (
        isinstance(usage, dict) and "prompt_token_count" in _fields(usage) and fields.keys() <= _ENVELOPE
    )


def response(value: Json, into: Transcript) -> bool:
    if not _is_response(value):
        return False
    _read([_fields(value)], into, streamed=False)
    return True


def stream(events: list[Event], into: Transcript) -> bool:
    found = objects(events)
    if not any(map(_is_response, found)):
        return False
    into.has_gap |= not all(map(_is_response, found))
    _read([_fields(chunk) for chunk in found], into, streamed=True)
    return True


def _read(chunks: list[Json], into: Transcript, *, streamed: bool) -> None:
    # When the SDK runs the tools itself, earlier requests are only in this history.
    history = max((chunk.get(_HISTORY, []) for chunk in chunks), key=len)
    into.messages(history)
    ran_tools = bool(into.calls)
    if ran_tools:
        chunks = chunks[next(i for i, chunk in enumerate(chunks) if len(chunk.get(_HISTORY, [])) == len(history)) :]
    parts: list[Json] = []
    last: Json = {}
    usage: Json = {}
    blocked = False
    for chunk in chunks:
        first, *others = [_fields(candidate) for candidate in chunk.get("candidates", [])] or [{}]
        parts += map(_fields, first.get("content", {}).get("parts") or [])
        into.has_gap |= bool(others)
        usage = _fields(chunk.get("usage_metadata")) or usage
        last = first if "finish_reason" in first or first.get("content", {}).get("parts") else last
        blocked |= "block_reason" in _fields(chunk.get("prompt_feedback"))
    into.step()
    into.blocks(_with_whole_calls(parts))
    if blocked:
        into.refusal(None)
    elif "finish_reason" not in last and streamed:
        into.cut_off()
    into.stop(last.get("finish_reason"), last.get("finish_message"))
    into.whole = ran_tools and all(map(into.is_answered, into.calls))
    # After such a history the count covers only the last request, and a partial count could pass a budget.
    if usage and not ran_tools:
        inputs, outputs = ("prompt", "tool_use_prompt"), ("candidates", "thoughts")
        into.spent({name: usage.get(f"{name}_token_count", 0) for name in inputs + outputs}, inputs, outputs)


def _with_whole_calls(parts: list[Json]) -> list[Json]:
    """Join the calls whose arguments were streamed in pieces."""
    joined: list[Json] = []
    call: Json = {}
    for part in parts:
        piece = _fields(part.get("function_call"))
        if "function_call" not in part or not (
            call.get("will_continue") or piece.keys() & {"partial_args", "will_continue"}
        ):
            joined.append(part)
            continue
        if "name" in piece or not call:
            call = {"args": {}, **piece}
            joined.append({"function_call": call})
        call["will_continue"] = piece.get("will_continue")
        for argument in map(_fields, piece.get("partial_args", [])):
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
    part = _fields(value)
    kinds = {key for key in part if key not in _SILENT and not key.endswith("_metadata")}
    if len(kinds) != 1:
        return not kinds
    kind = kinds.pop()
    if kind == "text":
        if not part.get("thought"):
            into.text(part["text"])
        return True
    body = _fields(part[kind]) if isinstance(part[kind], dict) else {}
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
