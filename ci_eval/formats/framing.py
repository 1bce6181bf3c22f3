"""Telling a stream from a reply, whatever its media type, and splitting it into events."""

import json
import re
from typing import Any

from ci_eval.errors import Unreadable
from ci_eval.formats import vercel_data
from ci_eval.formats.base import Json, StreamEvent
from ci_eval.text import jsontext

DONE = "[DONE]"
_FIELD = r"(?::|(?:event|id|retry):)[^\r\n]*\s+"
# Prose may start with "data:" too, so text counts only with a blank line, another field or a named event.
_SERVER_SENT = (
    rf"\s*(?:{_FIELD}){{0,50}}data:(?: ?[{{\[]|[^\r\n]*(?:(?:\r\n|\n|\r(?!\n)){{2}}|\s*data:))"
    rf"|\s*(?:{_FIELD}){{0,50}}event:[^\r\n]*\s+(?:{_FIELD}){{0,3}}data:"
)
_CODED_LINE = r"""[0-9a-k]:(?:"|\{"|\[)"""
_CODING_AGENT = r'\n\{"type": ?"(system", ?"subtype"|thread\.started")'
_STARTS = "data:", "event:", "id:", "retry:", ":"


class Stream(list[StreamEvent]):
    # The last event never ended. It is listed all the same, for what it shows.
    is_cut = False


def stream_in(body: str, media_type: str = "") -> Stream | None:
    """Raises Unreadable for a stream that cannot be split."""
    start = body[:4000].lstrip("\ufeff \t\r\n")
    if media_type == "text/event-stream" or (start.startswith(_STARTS) and re.match(_SERVER_SENT, start)):
        return server_sent(body)
    if "ndjson" in media_type or "jsonl" in media_type:
        return json_lines(body)
    if start[:1] == "{" and ("}\n" in body or "}\r" in body or "}{" in body):
        return _json_sequence(body.lstrip("\ufeff").strip())
    if '\n{"type"' in start and re.search(_CODING_AGENT, start):
        # After a banner, such as npm's. As plain text, it would hide its calls and pass for a reply.
        return json_lines(body)
    if start[1:2] == ":" and re.match(_CODED_LINE, start):
        return from_values(events) if (events := vercel_data.events_in(body)) else None
    if "eventstream" in media_type or (start[:1] == "\0" and ":event-type" in start):
        raise Unreadable("Bedrock's binary stream cannot be read. Call converse instead.")
    return None


def server_sent(text: str) -> Stream:
    events, name = Stream(), ""
    data: list[str] = []
    # Not splitlines(): JSON text may hold a raw U+2028.
    *lines, rest = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for line in [*lines, rest] if rest else lines:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line:
            if data or name:
                events.append(StreamEvent(name, _opened("\n".join(data))))
            name, data = "", []
    if data or name:
        events.append(StreamEvent(name, _opened("\n".join(data))))
        events.is_cut = data != [DONE]
    return events


def _opened(data: str) -> Any:
    """In a stream of text, "[1]" is a citation."""
    value = jsontext.opened(data, jsontext.UNAMBIGUOUS)
    is_json = isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))
    return value if is_json else data


def from_values(values: list[Any]) -> Stream:
    return Stream(StreamEvent("", value) for value in values)


def json_lines(text: str) -> Stream:
    return from_values([_opened(line) for line in text.split("\n") if line.strip()])


def _json_sequence(text: str) -> Stream | None:
    """Several JSON objects, one after another."""
    pieces, start = [], 0
    find_end, space = json.JSONDecoder().raw_decode, re.compile(r"\s*")
    while text.startswith("{", start):
        try:
            end = find_end(text, start)[1]
        except (ValueError, RecursionError):
            end = len(text)
        pieces.append(text[start:end])
        start = space.match(text, end).end()  # type: ignore[union-attr]
    if len(pieces) < 2:
        return None
    return from_values([*map(_opened, pieces), *filter(None, [text[start:]])])


def objects(events: list[StreamEvent]) -> list[Json]:
    return [event.data for event in events if isinstance(event.data, dict)]


def error_in(event: StreamEvent) -> Any:
    data = event.data if isinstance(event.data, dict) else {}
    if event.name == "error" or data.get("type") == "error":
        return data.get("error") or data.get("errorText") or event.data or "The stream sent an error."
    return data.get("error") if "type" not in data else None


def is_broken_json(text: str) -> bool:
    """Whether text is a JSON object or list that was cut short, and so may have held calls."""
    if text.lstrip()[:1] not in ("{", "["):
        return False
    start = "".join(text[:200].split())
    starts_as_json = start.startswith(('{"', "[{")) or start in ("{", "[")
    return starts_as_json and isinstance(jsontext.opened(text, jsontext.UNAMBIGUOUS), str)
