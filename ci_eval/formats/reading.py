"""From a response to a Run."""

from collections.abc import Sequence
from typing import Annotated, Any

from ci_eval.errors import Unreadable
from ci_eval.formats import events, own
from ci_eval.formats.events import Stream
from ci_eval.formats.transcript import Transcript
from ci_eval.model.run import STATUSES, Run, ToolCall
from ci_eval.syntax.options import Record, record
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import FLAG, Invalid, choice, number
from ci_eval.text import jsontext
from ci_eval.text.wording import quote

_NAME_THE_REPLY = "Set `reply: PATH` on the target to say where the answer is (`reply: $` takes the whole body)."


class Price(Record):
    input: Annotated[float, number(), "The price of a million input tokens."]
    output: Annotated[float, number(), "The price of a million output tokens."]


class Reading(Record):
    """How a target's responses are read."""

    reply: Annotated[Lookup | None, PATH, "Where the answer is, in a response of your own shape."] = None
    tool_calls: Annotated[Lookup | None, PATH, "Where the list of calls is, in a response of your own shape."] = None
    format: Annotated[str | None, choice("text"), "With text, the whole response is the reply."] = None
    calls_complete: Annotated[bool, FLAG, "The calls that are shown or recorded are all of them."] = False
    price: Annotated[Price | None, record(Price), "Prices, to turn tokens into cost."] = None

    # Whether a value in no known format is the agent's structured output. From a server, it may well be an error.
    structured = False

    def prepare(self) -> None:
        if self.format and (self.reply or self.tool_calls):
            raise Invalid("`format: text` reads no paths. Remove it, or `reply` and `tool_calls`.")

    def decode(self, body: str, media_type: str = "") -> Any:
        """The text, JSON value or stream that a body holds."""
        start = body.lstrip()[:15].lower()
        if self.format:
            return body
        if media_type == "text/event-stream" or events.looks_like_events(body):
            return events.server_sent(body)
        if "ndjson" in media_type or "jsonl" in media_type:
            return events.json_lines(body)
        is_page = start.startswith(("<!doctype html", "<html")) or (media_type == "text/html" and start[:1] == "<")
        if is_page and not self.structured and not self.reply:
            raise Unreadable(f"The response is an HTML page: {quote(body, 200)}. {_NAME_THE_REPLY}")
        if start.startswith(("{", "[")) or ("json" in media_type and start.startswith(('"', "null"))):
            try:
                return jsontext.parse(body)
            except ValueError as error:
                # Prose may start with a bracket. Broken JSON must not be mistaken for prose.
                if isinstance(error, jsontext.TooDeep) or ("json" in media_type and start[0] != "n"):
                    raise Unreadable(f"The response is not valid JSON ({error}): {quote(body, 200)}") from None
        return body

    def read(self, response: Any, sent: Sequence[Any], until: Sequence[Any] = (), *, vouched: bool = False) -> Run:
        """Raises Unreadable where no reply can be found."""
        vouched = vouched or self.calls_complete
        if self.reply or self.tool_calls:
            return self._by_paths(jsontext.opened(response), sent, until, vouched)
        if self.format or not isinstance(response, dict | list):
            reply = "" if response is None else jsontext.as_text(response)
            return Run(reply=reply, calls_complete=vouched and (bool(self.format) or not _is_broken_json(reply)))
        return self._by_shape(response, sent, until, vouched)

    def _by_shape(self, response: Any, sent: Sequence[Any], until: Sequence[Any], vouched: bool) -> Run:
        if isinstance(response, dict) and "reply" in response:
            return own.read(response, vouched=vouched)
        if transcript := _recognise(response, sent, until):
            return transcript.to_run(vouched=vouched)
        if isinstance(response, Stream):
            return self._other_stream(response, sent, vouched)
        if not self.structured:
            raise Unreadable(f"The response is in no known format: {quote(response, 200)}. {_NAME_THE_REPLY}")
        return Run(reply=jsontext.dump(response), calls_complete=vouched)

    def _other_stream(self, stream: Stream, sent: Sequence[Any], vouched: bool) -> Run:
        data = [event.data for event in stream if event.data not in ("", events.DONE) and event.name != "ping"]
        if all(isinstance(item, str) and not _is_broken_json(item) for item in data):
            return Run(reply="".join(data), calls_complete=vouched)
        if len(data) == 1 and isinstance(data[0], dict) and ("reply" in data[0] or _recognise(data[0], sent)):
            return self._by_shape(data[0], sent, (), vouched)
        raise Unreadable(f"The stream is in no known format: {quote(data[:3], 200)}. {_NAME_THE_REPLY}")

    def _by_paths(self, response: Any, sent: Sequence[Any], until: Sequence[Any], vouched: bool) -> Run:
        if not self.reply:
            run = self._by_shape(response, sent, until, vouched)
        elif isinstance(response, dict) and "reply" in response and response.get("status") in (None, *STATUSES):
            run = own.read(response | {"tool_calls": None} if self.tool_calls else response, vouched=vouched)
        elif transcript := _recognise(response, sent, until):
            # A known format still says how the run ended, but no longer vouches for the calls.
            transcript.whole = False
            run = transcript.to_run(vouched=vouched)
        else:
            run = Run(calls_complete=vouched)
            if isinstance(response, dict):
                run.usage = own.read_usage(response.get("usage"))
                run.metadata = own.read_metadata(response, {self.reply.text.removeprefix("$."), "usage"})
        if self.reply:
            found = _at(self.reply, "reply", response)
            run.reply = "".join(jsontext.as_text(piece) for piece in found if piece is not None)
        if self.tool_calls:
            calls, complete = _calls_at(self.tool_calls, response, sent, vouched)
            run.tool_calls, run.calls_complete = calls, complete and run.status != "error"
        return run

    def finish(self, run: Run) -> Run:
        """Apply the rules that hold for every run, once all its calls are known."""
        if run.status == "completed" and not run.tool_calls and not run.reply.strip():
            run.status, run.error = "error", run.error or "The agent gave no reply and made no tool call."
        if run.cost is None and run.usage and self.price:
            cost = run.usage.input_tokens * self.price.input + run.usage.output_tokens * self.price.output
            run.cost = round(cost / 1e6, 12)
        return run


def _recognise(response: Any, sent: Sequence[Any], until: Sequence[Any] = ()) -> Transcript | None:
    from ci_eval.formats.known import recognise

    return recognise(response, sent, until)


def _is_broken_json(text: str) -> bool:
    """Whether text is a JSON object or list that was cut short, and so may have held calls."""
    start = "".join(text[:200].split())
    return (start.startswith(('{"', "[{")) or start in ("{", "[")) and isinstance(jsontext.opened(text), str)


def _at(path: Lookup, option: str, response: Any) -> list[Any]:
    """The value at the path or, in a stream, its value in each event that has one."""
    if isinstance(response, Stream) and any(isinstance(e.data, str) and _is_broken_json(e.data) for e in response):
        raise Unreadable("An event of the stream was cut short.")
    found = []
    for value in events.objects(response) if isinstance(response, Stream) else [response]:
        if matches := path.find(value):
            found.append(matches if path.many else matches[0])
    if not found:
        shown = [event.data for event in response[:3]] if isinstance(response, Stream) else response
        raise Unreadable(f"`{option}: {path.text}` finds nothing in the response: {quote(shown, 200)}")
    return found


def _calls_at(path: Lookup, response: Any, sent: Sequence[Any], vouched: bool) -> tuple[tuple[ToolCall, ...], bool]:
    entries: list[Any] = []
    found = _at(path, "tool_calls", response)
    for value in found[0] if path.many and len(found) == 1 else found:
        entries += value if isinstance(value, list) else [] if value is None else [jsontext.opened(value)]
    if len(entries) == 1 and isinstance(entries[0], list):
        entries = entries[0]
    if any(isinstance(entry, dict) and ("role" in entry or "content" in entry) for entry in entries) and (
        transcript := _recognise(entries, sent)
    ):
        return tuple(transcript.calls), not transcript.has_gap
    # Null may mean no calls, or that nobody kept a record.
    return own.read_calls(entries), vouched or any(value is not None for value in found)
