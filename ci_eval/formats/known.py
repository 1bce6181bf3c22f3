"""Recognising a response in any of the known formats."""

from collections.abc import Callable, Sequence
from typing import Any

from ci_eval.formats import (
    adk,
    anthropic,
    bedrock,
    claude_code,
    codex,
    endings,
    gemini,
    langchain,
    ollama,
    openai_agents,
    openai_chat,
    openai_responses,
    opencode,
    own,
    pydantic_ai,
    suspicions,
    vercel,
)
from ci_eval.formats.base import Json, StreamEvent, read_offer
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.framing import DONE, Stream, error_in, from_values
from ci_eval.formats.transcript import Transcript
from ci_eval.text import jsontext

# The first format to claim a value reads it, so the more particular ones come first.
FORMATS = [
    module.FORMAT
    for module in (
        claude_code,
        codex,
        opencode,
        adk,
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
# Where a framework's result has its answer, which may well look like a call.
_ANSWERS = "output", "structured_response", "__interrupt__"


def recognise(value: Any, sent: Sequence[Any] = (), until: Sequence[Any] = ()) -> Transcript | None:
    readers: list[Callable[[Any, Transcript], bool]] = []
    if isinstance(value, Stream):
        readers = [_stream]
    elif isinstance(value, list):
        readers = [_coding_agent, adk.events, _bare_messages, _chunks]
    elif isinstance(value, dict):
        readers = [_response, _state, _lone_message, _first_event]
    for read in readers:
        into = Transcript(FORMATS, sent, until)
        if guarded(read, value, into):
            if isinstance(value, dict):
                if isinstance(value.get("messages"), list):
                    beside = own.read_metadata(value, {"messages", "usage", *(_ANSWERS if read is _response else ())})
                    _read_beside_messages(beside, into, sent, until)
                _read_envelope(value, into)
            return into
    return None


def evidence_in(value: Any, sent: Sequence[Any], until: Sequence[Any] = ()) -> Evidence | None:
    transcript = recognise(value, sent, until)
    return transcript.to_evidence() if transcript else None


def guarded(read: Callable[[Any, Transcript], Any], value: Any, into: Transcript) -> bool:
    """A format trusts its own shape. A value that breaks it is an error, with what was read so far."""
    try:
        return bool(read(value, into))
    except (TypeError, AttributeError, LookupError, ValueError, OverflowError) as error:
        into.lose(f"The response is in a known format, but is malformed ({type(error).__name__}: {error}).")
        return True


def _chunks(values: list[Any], into: Transcript) -> bool:
    """The events of a stream as a list, as Gemini sends without alt=sse, or as a program gathered them."""
    is_marked = any(
        isinstance(v, dict) and v.keys() & {"candidates", "promptFeedback", "choices", "type", "done"} for v in values
    )
    return is_marked and not all(error_in(StreamEvent("", v)) for v in values) and _stream(from_values(values), into)


def _coding_agent(values: list[Any], into: Transcript) -> bool:
    """Their events as a list, where some would pass for messages."""
    events = from_values(values)
    return (any(map(claude_code.is_event, values)) or _reads_own_errors(events)) and _stream(events, into)


def _reads_own_errors(events: Stream) -> bool:
    """Codex goes on after an error, and opencode's may be an outage."""
    return codex.is_stream(events) or opencode.is_stream(events)


def _first_event(value: Json, into: Transcript) -> bool:
    """A coding agent's output that was cut after one line."""
    return _coding_agent([value], into)


def _bare_messages(values: list[Any], into: Transcript) -> bool:
    """An agent's own list may have items such as {"type": "sales_call", "id": 3}, which are no tool calls."""
    marks = {"role", "kind", "content", "kwargs", "data", "call_id", "arguments", "action"}
    is_marked = any(
        isinstance(v, dict)
        and (v.keys() & marks or (isinstance(v.get("id"), str) and v.get("status") in ("completed", "failed")))
        for v in values
    )
    into.shows_whole_loop()
    return is_marked and into.messages(values)


def _response(value: Json, into: Transcript) -> bool:
    return into.response(value) or _is_error(value)


def _state(value: Json, into: Transcript) -> bool:
    """A message list, beside keys of the agent's own."""
    messages = value.get("messages")
    if not isinstance(messages, list) or (messages and not into.messages(messages)):
        return False
    into.shows_whole_loop()
    ends_on_result = messages and isinstance(messages[-1], dict) and messages[-1].get("type") == "tool"
    if ends_on_result and into.calls and into.calls[-1].result:
        # LangChain ends so where a tool has `return_direct`.
        into.suspect("the tool's result that ends it", jsontext.as_text(into.calls[-1].result))
    into.spent_in_all(value.get("usage"))
    into.metadata = own.read_metadata(value, {"messages", "usage"})
    return True


def _read_beside_messages(value: Json, into: Transcript, sent: Sequence[Any], until: Sequence[Any]) -> None:
    into.offered = into.offered or read_offer(value.get("tools") or value.get("functions"))
    others = {key: item for key, item in value.items() if key not in ("tools", "functions")}
    # The other lists of a state may be a sub-agent's own, so only their calls count.
    found = suspicions.beside(others, lambda values: evidence_in(values, sent, until))
    into.suspicions += [suspicion for suspicion in found if not isinstance(suspicion.what, str)]


def _lone_message(value: Json, into: Transcript) -> bool:
    is_langchain = value.get("type") in ("ai", "AIMessageChunk", "constructor")
    is_from_model = is_langchain or value.get("role") in ("assistant", "model") or value.get("kind") == "response"
    return is_from_model and into.message(value)


def _read_envelope(value: Json, into: Transcript) -> None:
    """The keys that any of these may have around it."""
    status = value.get("status") if "messages" in value else None
    if value.get("error"):
        into.fail(value["error"])
    elif endings.says_it_broke(status):
        into.fail(f'The agent reported the status "{str(status).lower()}".')
    elif isinstance(status, str) and status.lower() in ("truncated", "refused", "waiting"):
        into.ended_as(value["status"].lower())
    if isinstance(value.get("metadata"), dict):
        into.metadata = value["metadata"]


def _is_error(value: Json) -> bool:
    """A provider's error envelope, also as an SDK dumps it, with every other field null."""
    others = {key for key, item in value.items() if item is not None} - {"error", "type", "request_id", "metadata"}
    return isinstance(value.get("error"), dict) and "message" in value["error"] and not others


def _stream(events: Stream, into: Transcript) -> bool:
    found = [None for _ in events] if _reads_own_errors(events) else list(map(error_in, events))
    errors = [error for error in found if error]
    if errors:
        into.fail(errors[0])
    rest = [event for event, error in zip(events, found, strict=True) if not error]
    if not (rest and into.stream(rest)) and not (errors and all(map(_is_blank, rest))):
        return False
    if errors:
        # Again, since reading may have begun the turn afresh.
        into.fail(errors[0])
    if events.is_cut:
        into.cut_off()
    return True


def _is_blank(event: StreamEvent) -> bool:
    """Such as a ping, or the mark of a start or an end."""
    return event.data.keys() <= {"type", "messageId"} if isinstance(event.data, dict) else event.data in ("", DONE)
