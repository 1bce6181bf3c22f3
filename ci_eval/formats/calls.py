"""Calls in the user's own shape."""

from typing import Any

from ci_eval.errors import Unreadable
from ci_eval.formats.base import Json, error_text, parse_arguments
from ci_eval.model.record import DENIED, ToolCall
from ci_eval.text import jsontext
from ci_eval.text.wording import quote

_ARGUMENTS = "arguments", "args", "input", "parameters", "params", "tool_input", "toolInput", "tool_args"
_WAITING = "pending", "waiting", "approval-requested", "requires_approval"


def read_calls(calls: Any) -> list[ToolCall]:
    if not isinstance(calls, list):
        raise Unreadable(f"The tool calls must be a list, not {quote(calls)}.")
    return list(map(read_call, calls))


def read_call(entry: Any) -> ToolCall:
    """A name, or an object with one, under the keys that frameworks commonly use."""
    fields: Json = {"name": entry} if isinstance(entry, str) else entry if isinstance(entry, dict) else {}
    for key in "function", "custom":
        if isinstance(fields.get(key), dict):
            fields = fields | fields[key]
    name = _first(fields, "name", "tool_name", "toolName", "tool", "function", of=str)
    if not name:
        raise Unreadable(f'A tool call has no name: {quote(entry)}. Each needs "name", and "arguments" if it has any.')
    call_id = _first(fields, "id", "call_id", "tool_call_id", "toolCallId")
    status = str(fields.get("status")).lower()
    call = ToolCall(
        name=name,
        arguments=parse_arguments(_first(fields, *_ARGUMENTS)),
        id=None if call_id is None else jsontext.as_text(call_id),
        result=_first(fields, "result", "output", "observation"),
        error=_error(fields, status),
        pending=fields.get("pending") is True or status in _WAITING,
    )
    if jsontext.is_amount(fields.get("step")):
        call.step = int(fields["step"])
    if isinstance(fields.get("alias"), str):
        call.alias = fields["alias"]
    return call


def _error(fields: Json, status: str) -> str | None:
    if status in ("denied", "rejected"):
        return DENIED
    failed = any(fields.get(key) for key in ("error", "is_error", "isError", "failed")) or status in ("error", "failed")
    # A JavaScript Error serialises as {}.
    return error_text(fields.get("error")) if failed or fields.get("error") == {} else None


def _first(fields: Json, *keys: str, of: type = object) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None and isinstance(value, of):
            return value
    return None
