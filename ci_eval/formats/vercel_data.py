"""The data stream of the Vercel AI SDK 4, whose lines are a code and JSON. They become the events of its UI stream."""

from typing import Any

from ci_eval.formats.base import Json
from ci_eval.text import jsontext

# Each code's event, and the key under which that event holds the line's text.
_TEXTS = {"0": ("text-delta", "delta"), "g": ("reasoning-delta", "delta"), "3": ("error", "errorText")}
_OBJECTS = {
    "f": "start-step",
    "b": "tool-input-start",
    "c": "tool-input-delta",
    "9": "tool-input-available",
    "a": "tool-output-available",
    "e": "finish-step",
    "d": "finish",
}
_RENAMED = {"args": "input", "result": "output", "argsTextDelta": "inputTextDelta"}
_SILENT = "28hijk"


def events_in(text: str) -> list[Json | str] | None:
    """None for prose that only starts like one."""
    lines = [line for line in text.removeprefix("\ufeff").split("\n") if line.strip()]
    events = list(map(_event, lines))
    if isinstance(events[0], str) and not lines[0].startswith(('0:"', 'f:{"')):
        return None
    return [{"type": "start-step"}, *events]


def _event(line: str) -> Json | str:
    code, _, text = line.partition(":")
    try:
        value: Any = jsontext.parse(text, jsontext.UNAMBIGUOUS)
    except ValueError:
        return line
    if code in _TEXTS:
        return {"type": _TEXTS[code][0], _TEXTS[code][1]: value}
    if code in _OBJECTS and isinstance(value, dict):
        return {**{_RENAMED.get(key, str(key)): item for key, item in value.items()}, "type": _OBJECTS[code]}
    return {"type": "data-other"} if code in _SILENT else {"type": code, "value": value}
