"""Looking for calls and messages in the parts of a response that we do not read."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ci_eval.errors import Unreadable
from ci_eval.formats.base import Json, StreamEvent, snake, snake_fields
from ci_eval.formats.calls import read_call
from ci_eval.formats.evidence import Evidence, Suspicion
from ci_eval.model.record import ToolCall
from ci_eval.text import jsontext
from ci_eval.text.wording import quote

# Reads a list as this turn's messages, if that is what it is.
ReadMessages = Callable[[list[Any]], Evidence | None]

_CALL_KEY = r"(^|_)(tool|function)s?_?(call|invocation|use|execution)s?$|^(last_)?tool(_name|_used|_called)?$"
_CALLS_KEY = r"(^|_)(tool|function)s?(_|$|call)|^(calls|invocations|intermediate_steps)$"
_OFFER_KEY = r"available|allowed|offered|enabled|definition|schema|spec|config"
_ARGUMENT_KEYS = {"arguments", "args", "input", "tool_input", "tool_args", "params", "parameters"}
_OWN_KEYS = {*_ARGUMENT_KEYS, "function", "custom", "result", "output", "observation", "error"}
_NESTED_KEY = r"^(children|(sub|nested|child|inner)_?calls)$"


def beside(value: Json, read_messages: ReadMessages) -> list[Suspicion]:
    return [
        Suspicion(f"the key {quote(key, 80)}, which is not read", found)
        for key, item in value.items()
        for found in _under(key, item, read_messages)
    ]


def inside(value: Any) -> list[Suspicion]:
    """In structured output, all of which is the reply."""
    return [Suspicion("the agent's structured output", found) for found in _under("", value, lambda values: None)]


def inside_calls(entries: Any) -> list[Suspicion]:
    """An entry of a list of calls may list those that a sub-agent made. Its arguments and result are only data."""
    return [
        Suspicion(f"the key {quote(key, 80)} of another call, which is not read", found)
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, dict)
        for key, item in entry.items()
        if isinstance(item, list | dict) and snake(key) not in _OWN_KEYS
        for found in _under("calls" if re.search(_NESTED_KEY, snake(key)) else key, item, lambda values: None)
    ]


def in_foreign_event(event: StreamEvent) -> list[Suspicion]:
    where = f"the stream's event {quote(event.name, 80)}, which is not read"
    if re.search("tool|function|call", event.name.lower()):
        return [Suspicion(where, _as_call(event.data))]
    return [Suspicion(where, found) for found in _under("", event.data, lambda values: None)]


def _under(key: str, value: Any, read_messages: ReadMessages) -> Iterator[ToolCall | str | None]:
    if not value:
        return
    name = snake(key)
    if isinstance(value, str):
        if re.search(_CALL_KEY, name):
            opened = jsontext.opened(value)
            yield from map(_as_call, opened if isinstance(opened, list) else [opened])
    elif isinstance(value, list):
        yield from _in_list(name, value, read_messages)
    elif isinstance(value, dict):
        if _has_shape_of_call(value) or (re.search(_CALL_KEY, name) and not _is_definition(value)):
            yield _as_call(value)
        else:
            for inner, item in value.items():
                yield from _under(inner, item, read_messages)


def _in_list(name: str, values: list[Any], read_messages: ReadMessages) -> Iterator[ToolCall | str | None]:
    if isinstance(values[0], dict) and (evidence := read_messages(values)):
        for event in evidence.events:
            if isinstance(event, ToolCall):
                yield event
            elif event.is_said:
                yield event.text
        if any(gap.kind == "calls" for gap in evidence.gaps):
            yield None
    elif re.search(_CALLS_KEY, name) and not re.search(_OFFER_KEY, name):
        yield from (_as_call(value) for value in values if not _is_definition(value))
    else:
        for value in values:
            yield from _under("", value, read_messages)


def _has_shape_of_call(value: Json) -> bool:
    if not any(isinstance(value.get(key), str) for key in ("name", "tool", "tool_name", "toolName", "type")):
        return False
    fields = snake_fields(value)
    kind = str(fields.get("type")).replace("-", "_")
    if kind.endswith(("tool_call", "tool_use", "function_call")) or (kind.endswith("_call") and "status" in fields):
        return True
    if "tool" in fields or "tool_name" in fields:
        return bool(fields.keys() & {*_ARGUMENT_KEYS, "result", "output", "observation", "tool_call_id"})
    return "name" in fields and bool(fields.keys() & {"arguments", "args", "tool_use_id", "tool_call_id", "call_id"})


def _is_definition(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    fields = snake_fields(value["function"] if isinstance(value.get("function"), dict) else value)
    schema = fields.get("parameters")
    has_schema = "input_schema" in fields or (isinstance(schema, dict) and schema.get("type") == "object")
    return has_schema or ("description" in fields and not fields.keys() & _ARGUMENT_KEYS)


def _as_call(value: Any) -> ToolCall | None:
    try:
        return read_call(value)
    except Unreadable:
        return None
