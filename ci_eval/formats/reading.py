"""From a response to its Evidence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ci_eval.errors import Unreadable
from ci_eval.formats import endings, own, suspicions, text_stream
from ci_eval.formats.calls import read_calls
from ci_eval.formats.evidence import Evidence, Suspicion, only_text
from ci_eval.formats.framing import Stream, error_in, is_broken_json, objects, stream_in
from ci_eval.formats.text_stream import ONLY_TEXT
from ci_eval.formats.usage import read_charge
from ci_eval.model.record import STATUSES, Entry, Gap, ToolCall
from ci_eval.syntax.paths import Lookup
from ci_eval.text import jsontext
from ci_eval.text.thoughts import split_thought
from ci_eval.text.wording import quote

_NAME_THE_REPLY = "Set `reply: PATH` on the target to say where the answer is (`reply: $` takes the whole body)."
_BROKEN_JSON = Gap("calls", "The response is JSON that was cut short, and may have held calls.")
_HEARTBEATS = "heartbeat", "ping", "keepalive", "keep-alive"


class Turn(Struct, frozen=True):
    """Where a response stands in its conversation, which it may repeat."""

    # The inputs so far, ending with this turn's.
    sent: Sequence[Any] = ()
    # The inputs that follow, where the response is a recording that holds them too.
    until: Sequence[Any] = ()

    def recognise(self, response: Any) -> Evidence | None:
        from ci_eval.formats.known import evidence_in

        return evidence_in(response, self.sent, self.until)


class Reading(NamedTuple):
    """How a target's responses are read."""

    reply: Lookup | None = None
    tool_calls: Lookup | None = None
    only_text: bool = False
    # Whether a value in no known format is the agent's structured output. From a server, it may well be an error.
    structured: bool = False
    # The user says that every call is shown or recorded, so it is worth looking for one that is not.
    calls_complete: bool = False

    def decode(self, body: str, media_type: str = "") -> Any:
        """The text, JSON value or stream that a body holds."""
        if self.only_text:
            return body
        if (stream := stream_in(body, media_type)) is not None:
            return stream
        start = body.lstrip()[:15].lower()
        is_page = start.startswith(("<!doctype html", "<html")) or (media_type == "text/html" and start[:1] == "<")
        if is_page and not self.structured and not self.reply:
            raise Unreadable(f"The response is an HTML page: {quote(body, 200)}. {_NAME_THE_REPLY}")
        if start.startswith(("{", "[")) or ("json" in media_type and start.startswith(('"', "null"))):
            try:
                return jsontext.parse(body, jsontext.UNAMBIGUOUS)
            except ValueError as error:
                # Prose may start with a bracket. Broken JSON must not be mistaken for prose.
                if isinstance(error, jsontext.Unsafe) or ("json" in media_type and start[0] != "n"):
                    raise Unreadable(f"The response is not valid JSON ({error}): {quote(body, 200)}") from None
        return body

    def read(self, response: Any, turn: Turn) -> Evidence:
        """Raises Unreadable where no reply can be found."""
        if isinstance(response, str) and not self.only_text and (stream := stream_in(response)) is not None:
            response = stream
        if self.reply or self.tool_calls:
            return self._by_paths(jsontext.opened(response), turn)
        if self.only_text or not isinstance(response, (dict, list)):
            reply = "" if response is None else jsontext.as_text(response)
            is_cut = self.calls_complete and not self.only_text and is_broken_json(reply)
            return only_text(reply, _BROKEN_JSON if is_cut else ONLY_TEXT)
        return self._by_shape(response, turn)

    def _by_shape(self, response: Any, turn: Turn) -> Evidence:
        if isinstance(response, dict) and "reply" in response:
            return own.read(response, turn.recognise)
        if isinstance(response, Stream):
            return self._stream(response, turn)
        if evidence := turn.recognise(response):
            return evidence
        if not self.structured:
            raise Unreadable(f"The response is in no known format: {quote(response, 200)}. {_NAME_THE_REPLY}")
        evidence = only_text(jsontext.dump(response), own.NO_CALL_LIST)
        if self.calls_complete:
            evidence = evidence.with_suspicions(suspicions.inside(response))
        # Either key alone may be part of the answer.
        if isinstance(response, dict) and response.get("error") and endings.says_it_broke(response.get("status")):
            return evidence.failed(response["error"])
        return evidence

    def _stream(self, stream: Stream, turn: Turn) -> Evidence:
        if evidence := turn.recognise(stream) or text_stream.read(stream):
            return evidence
        data = [event.data for event in stream if text_stream.carries_reply(event)] or objects(stream)
        if len(data) == 1 and isinstance(data[0], dict) and ("reply" in data[0] or turn.recognise(data[0])):
            return text_stream.with_the_rest(stream, self._by_shape(data[0], turn))
        if error := next(filter(None, map(error_in, stream)), None):
            raise Unreadable(f"The stream sent an error: {quote(error, 2000)}")
        shown = quote([event.data for event in stream[:3]], 200)
        raise Unreadable(f"The stream is in no known format: {shown}. {_NAME_THE_REPLY}")

    def _by_paths(self, response: Any, turn: Turn) -> Evidence:
        evidence = self._with_reply_at(self.reply, response, turn) if self.reply else self._by_shape(response, turn)
        if not self.tool_calls:
            return evidence
        return _with_calls(evidence, _at(self.tool_calls, "tool_calls", response), self.tool_calls.many, turn)

    def _with_reply_at(self, path: Lookup, response: Any, turn: Turn) -> Evidence:
        reply = "".join(jsontext.as_text(piece) for piece in _at(path, "reply", response) if piece is not None)
        takes_all = path.text == "$" and not isinstance(response, Stream)
        if isinstance(response, dict) and "reply" in response:
            evidence = own.read(self._as_own_form(response, reply), turn.recognise)
        elif known := turn.recognise(response):
            # A known format still says what happened, but a user who names the reply may have left calls out of it.
            evidence, reply = known.with_gaps(own.NO_CALL_LIST), split_thought(reply)[1]
        else:
            evidence = _own_shape(response, path, turn)
        if not takes_all:
            last = _objects_but(_HEARTBEATS, response)[-1] if isinstance(response, Stream) else response
            evidence = _with_failure(evidence, last, path)
        elif evidence.status == "error":
            evidence = replace(evidence, status="completed", error=None)
        return evidence.with_reply(reply)

    def _as_own_form(self, response: dict[str, Any], reply: str) -> dict[str, Any]:
        status = response.get("status")
        known = {"reply": reply, "status": status if status in STATUSES else None}
        if status is not None and status not in STATUSES and isinstance(response.get("metadata", {}), dict):
            known["metadata"] = {"status": status, **response.get("metadata", {})}
        return response | known | ({"tool_calls": None} if self.tool_calls else {})


def _own_shape(response: Any, path: Lookup, turn: Turn) -> Evidence:
    evidence = Evidence(limits=(own.NO_CALL_LIST,))
    if isinstance(response, Stream):
        return text_stream.with_the_rest(response, evidence).with_suspicions(suspicions.inside(objects(response)))
    if not isinstance(response, dict):
        return evidence.with_suspicions(suspicions.inside(response))
    metadata = own.read_metadata(response, {path.text.removeprefix("$."), "usage"})
    evidence = replace(evidence, charges=(read_charge(response.get("usage")),), metadata=metadata)
    return evidence.with_suspicions(suspicions.beside(metadata, turn.recognise))


def _with_failure(evidence: Evidence, response: Any, path: Lookup) -> Evidence:
    """An apology with an error beside it is no answer."""
    beside = {key: item for key, item in response.items() if key != path.first} if isinstance(response, dict) else {}
    if beside.get("error"):
        return evidence.failed(beside["error"])
    if evidence.status == "completed" and endings.says_it_broke(beside.get("status")):
        return evidence.failed(f"The agent reported the status {quote(beside['status'])}.")
    if evidence.status == "completed" and beside.get("status") == "truncated":
        return replace(evidence, status="truncated")
    return evidence


def _objects_but(names: tuple[str, ...], stream: Stream) -> list[Any]:
    return objects([event for event in stream if event.name not in names])


def _at(path: Lookup, option: str, response: Any) -> list[Any]:
    """The value at the path or, in a stream, its value in each event that has one."""
    if isinstance(response, Stream) and any(isinstance(e.data, str) and is_broken_json(e.data) for e in response):
        raise Unreadable("An event of the stream was cut short.")
    found = []
    asides = (*_HEARTBEATS, "status", "progress") if option == "reply" else ()
    for value in _objects_but(asides, response) if isinstance(response, Stream) else [response]:
        if matches := path.find(value):
            found.append(matches if path.many else matches[0])
    if not found:
        shown = [event.data for event in response[:3]] if isinstance(response, Stream) else response
        raise Unreadable(f"`{option}: {path.text}` finds nothing in the response: {quote(shown, 200)}")
    return found


def _with_calls(evidence: Evidence, found: list[Any], many: bool, turn: Turn) -> Evidence:
    """The calls that a `tool_calls` path found take the place of those that the response shows."""
    entries: list[Any] = []
    for value in found[0] if many and len(found) == 1 else found:
        entries += value if isinstance(value, list) else [] if value is None else [jsontext.opened(value)]
    if len(entries) == 1 and isinstance(entries[0], list):
        entries = entries[0]
    # Null may mean no calls, or that nobody kept a record.
    if any(value is not None for value in found):
        evidence = replace(evidence, covers="all calls", limits=())
    if evidence.status == "error":
        evidence = evidence.with_gaps(
            Gap("calls", "The turn ended in an error, so its list of calls may not be complete.")
        )

    is_messages = any(isinstance(entry, dict) and ("role" in entry or "content" in entry) for entry in entries)
    if is_messages and (listed := turn.recognise(entries)):
        events, evidence = listed.events, evidence.with_gaps(*listed.gaps)
    else:
        events = tuple(read_calls(entries, marks_failures=False))
        evidence = evidence.with_suspicions(suspicions.inside_calls(entries))
    shown = evidence.calls
    if [call.name for call in shown] == [event.name for event in events if isinstance(event, ToolCall)]:
        return evidence
    texts = [event for event in evidence.events if isinstance(event, Entry)]
    earlier, last = ([entry for entry in part if entry not in events] for part in (texts[:-1], texts[-1:]))
    outside = (Suspicion("the response, outside its `tool_calls` path", call) for call in shown)
    return replace(evidence, events=(*earlier, *events, *last)).with_suspicions(outside).with_reply(evidence.reply)
