"""Calls in the user's own shape."""

from typing import Any

from ci_eval.errors import Unreadable
from ci_eval.formats import endings
from ci_eval.formats.base import Json, error_text, parse_arguments
from ci_eval.model.record import DENIED, ToolCall
from ci_eval.text import jsontext
from ci_eval.text.wording import quote

_ARGUMENTS = "arguments", "args", "input", "parameters", "params", "tool_input", "toolInput", "tool_args"
_WAITING = "pending", "waiting", "approval-requested", "requires_approval"
_FAILURE_KEYS, _SUCCESS_KEYS = ("error", "is_error", "isError", "failed"), ("ok", "success")
_SUCCEEDED = "ok", "success", "succeeded", "completed", "done"
_UNFINISHED = "running", "started", "in_progress", "queued", "skipped"


def read_calls(calls: Any, *, marks_failures: bool = True) -> list[ToolCall]:
    if not isinstance(calls, list):
        raise Unreadable(f"The tool calls must be a list, not {quote(calls)}.")
    return [read_call(call, marks_failures=marks_failures) for call in calls]


def read_call(entry: Any, *, marks_failures: bool = True) -> ToolCall:
    """A name, or an object with one, under the keys that frameworks commonly use.

    Unless its list is known to mark failures, only a place for the mark shows that it would have had one.
    """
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
    is_marked = marks_failures or status in _SUCCEEDED or not fields.keys().isdisjoint(_FAILURE_KEYS + _SUCCESS_KEYS)
    # An exception with no message, such as a timeout, gives empty text.
    is_marked &= not (fields.get("error") == "" and call.result is None)
    if fields.get("unproved") == "ran":
        call.unproved = "ran"
    elif fields.get("unproved") or status in _UNFINISHED or not is_marked:
        call.unproved = "success"
    if isinstance(fields.get("alias"), str):
        call.alias = fields["alias"]
    return call


def _error(fields: Json, status: str) -> str | None:
    if status in ("denied", "rejected", "declined") or (
        fields.get("approved") is False and status not in _WAITING and not fields.get("pending")
    ):
        return DENIED
    is_unsuccessful = any(fields.get(key) is False for key in _SUCCESS_KEYS)
    failed = any(map(fields.get, _FAILURE_KEYS)) or is_unsuccessful or endings.says_it_broke(status)
    # A JavaScript Error serialises as {}.
    return error_text(fields.get("error")) if failed or fields.get("error") == {} else None


def _first(fields: Json, *keys: str, of: type = object) -> Any:
    for key in keys:
        if (value := fields.get(key)) is not None and isinstance(value, of):
            return value
    return None
