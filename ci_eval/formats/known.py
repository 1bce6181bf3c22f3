"""Recognising a response in any of the known formats."""

from collections.abc import Callable, Sequence
from typing import Any

from ci_eval.formats import (
    anthropic,
    bedrock,
    gemini,
    langchain,
    ollama,
    openai_agents,
    openai_chat,
    openai_responses,
    own,
    pydantic_ai,
    vercel,
)
from ci_eval.formats.events import DONE, Stream, error_in, from_values
from ci_eval.formats.transcript import Json, Transcript

# The first format to claim a value reads it, so the more particular ones come first.
FORMATS = [
    module.FORMAT
    for module in (
        anthropic,
        langchain,
        pydantic_ai,
        openai_agents,
        vercel,
        bedrock,
        ollama,
        openai_chat,
        openai_responses,
        gemini,
    )
]
_TOOL_DEFINITIONS = ("tools", "functions")
# Beside a message list, `status` may be the agent's own state, such as "approved". These say that the run broke.
_FAILURES = {"error", "errored", "failed", "failure", "timeout", "timed_out", "aborted", "incomplete", "false"}


def recognise(value: Any, sent: Sequence[Any] = (), until: Sequence[Any] = ()) -> Transcript | None:
    readers: list[Callable[[Any, Transcript], bool]] = []
    if isinstance(value, Stream):
        readers = [_stream]
    elif isinstance(value, list):
        readers = [_bare_messages, _chunks]
    elif isinstance(value, dict):
        readers = [_response]
    for read in readers:
        into = Transcript(FORMATS, sent, until)
        if guarded(read, value, into):
            return into
    return None


def guarded(read: Callable[[Any, Transcript], Any], value: Any, into: Transcript) -> bool:
    """A format trusts its own shape. A value that breaks it is an error, with the calls read so far."""
    try:
        return bool(read(value, into))
    except (TypeError, AttributeError, LookupError, ValueError, OverflowError) as error:
        into.fail(f"The response is in a known format, but is malformed ({type(error).__name__}: {error}).")
        return True


def _chunks(values: list[Any], into: Transcript) -> bool:
    """The events of a stream as a list, as Gemini sends without alt=sse, or as a program gathered them."""
    is_marked = any(
        isinstance(v, dict) and v.keys() & {"candidates", "promptFeedback", "choices", "type", "done"} for v in values
    )
    return is_marked and _stream(from_values(values), into, errors_suffice=False)


def _bare_messages(values: list[Any], into: Transcript) -> bool:
    """An agent's own list may have items such as {"type": "sales_call", "id": 3}, which are no tool calls."""
    marks = {"role", "kind", "content", "kwargs", "data", "call_id", "arguments", "action"}
    is_marked = any(
        isinstance(v, dict)
        and (v.keys() & marks or (isinstance(v.get("id"), str) and v.get("status") in ("completed", "failed")))
        for v in values
    )
    return is_marked and _messages(values, into)


def _messages(values: list[Any], into: Transcript) -> bool:
    into.whole = True
    return into.messages(values)


def _response(value: Json, into: Transcript) -> bool:
    if into.response(value):
        pass
    elif isinstance(value.get("messages"), list) and (_messages(value["messages"], into) or not value["messages"]):
        beside = {key: item for key, item in value.items() if isinstance(item, list)}
        into.note_unknown_keys(beside, _TOOL_DEFINITIONS)
        into.spent_in_all(own.read_usage(value.get("usage")))
        into.metadata = own.read_metadata(value, {"messages", "usage"})
        status = str(value.get("status")).lower()
        if status in _FAILURES:
            into.fail(value.get("error") or f'The agent reported the status "{status}".')
        elif status in ("truncated", "refused", "waiting"):
            into.ended_as(value["status"].lower())
    elif not _is_error(value) and not (_is_from_model(value) and into.message(value)):
        return False
    if value.get("error"):
        into.fail(value["error"])
    if isinstance(value.get("metadata"), dict):
        into.metadata = value["metadata"]
    return True


def _is_from_model(value: Json) -> bool:
    is_langchain = value.get("type") in ("ai", "AIMessageChunk", "constructor")
    return is_langchain or value.get("role") in ("assistant", "model") or value.get("kind") == "response"


def _is_error(value: Json) -> bool:
    """A provider's error envelope, also as an SDK dumps it, with every other field null."""
    others = {key for key, item in value.items() if item is not None} - {"error", "type", "request_id", "metadata"}
    return isinstance(value.get("error"), dict) and "message" in value["error"] and not others


def _stream(events: Stream, into: Transcript, *, errors_suffice: bool = True) -> bool:
    found = list(map(error_in, events))
    errors = [error for error in found if error]
    if errors:
        into.fail(errors[0])
    rest = [event for event, error in zip(events, found, strict=True) if not error]
    recognised = bool(rest) and into.stream(rest)
    if recognised and any(
        isinstance(e.data, str) and e.data.strip() not in ("", DONE) for e in rest if e.name != "ping"
    ):
        into.fail("An event of the stream is not JSON, so part of the response is lost.")
    if errors:
        # Again, since reading may have begun the turn afresh.
        into.fail(errors[0])
    return recognised or (errors_suffice and bool(errors))
