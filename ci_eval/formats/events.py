"""Splitting a stream into events."""

import re
from typing import Any

from ci_eval.formats.transcript import Event
from ci_eval.text import jsontext

DONE = "[DONE]"


class Stream(list[Event]):
    """A response that arrived as events. The data of each is parsed, if it is a JSON object or list."""


def looks_like_events(text: str) -> bool:
    return bool(re.match(r"\s*((:|event:|id:|retry:).*\s+){0,20}data: ?[{\[]", text[:2000]))


def server_sent(text: str) -> Stream:
    events, name = Stream(), ""
    data: list[str] = []
    # Not splitlines(): JSON text may hold a raw U+2028.
    for line in [*text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), ""]:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line:
            if data or name:
                events.append(Event(name, jsontext.opened("\n".join(data))))
            name, data = "", []
    return events


def from_values(values: list[Any]) -> Stream:
    return Stream(Event("", value) for value in values)


def json_lines(text: str) -> Stream:
    return from_values([jsontext.opened(line) for line in text.split("\n") if line.strip()])


def objects(events: list[Event]) -> list[dict[str, Any]]:
    return [event.data for event in events if isinstance(event.data, dict)]


def error_in(event: Event) -> Any:
    data = event.data if isinstance(event.data, dict) else {}
    if event.name == "error" or data.get("type") == "error":
        return data.get("error") or data.get("errorText") or event.data or "The stream sent an error."
    return data.get("error") if "type" not in data else None
