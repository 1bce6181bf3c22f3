"""ci-eval's own form, and lists of calls in the user's own shape."""

from typing import Any

from ci_eval.errors import Unreadable
from ci_eval.formats.transcript import Json, error_text, parse_arguments
from ci_eval.model.run import STATUSES, Run, ToolCall, Usage
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, quote

_KEYS = {"input", "reply", "status", "tool_calls", "calls_complete", "usage", "cost", "seconds", "error", "metadata"}


def read(value: Json, *, vouched: bool) -> Run:
    reply, calls, error = value["reply"], value.get("tool_calls"), value.get("error")
    status: Any = value.get("status")
    if status is None:
        status = "error" if error else "completed"
    if status not in STATUSES:
        status, error = "error", error or f"Unknown status {quote(status)}. Expected one of: {', '.join(STATUSES)}."
    claim = value.get("calls_complete")
    return Run(
        reply="" if reply is None else jsontext.as_text(reply),
        status=status,
        tool_calls=() if calls is None else read_calls(calls),
        calls_complete=(calls is not None or vouched) if claim is None else claim is True,
        usage=read_usage(value.get("usage")),
        cost=float(value["cost"]) if jsontext.is_amount(value.get("cost")) else None,
        error=clip(error_text(error), 2000) if error else "The agent reported an error." if status == "error" else None,
        metadata=read_metadata(value, _KEYS),
    )


def read_metadata(value: Json, known: set[str]) -> Json:
    others = {key: item for key, item in value.items() if key not in known}
    metadata = value.get("metadata")
    if isinstance(metadata, dict):
        return {key: item for key, item in others.items() if key != "metadata"} | metadata
    return others if metadata is None else others | {"metadata": metadata}


def read_usage(usage: Any) -> Usage | None:
    if isinstance(usage, dict):
        for keys in (
            ("input_tokens", "output_tokens"),
            ("prompt_tokens", "completion_tokens"),
            ("inputTokens", "outputTokens"),
        ):
            if all(jsontext.is_amount(usage.get(key)) for key in keys):
                return Usage(*(int(usage[key]) for key in keys))
    return None


def read_calls(calls: Any) -> tuple[ToolCall, ...]:
    if not isinstance(calls, list):
        raise Unreadable(f"The tool calls must be a list, not {quote(calls)}.")
    return tuple(map(read_call, calls))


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
    failed = bool(_first(fields, "error", "is_error", "isError", "failed")) or status in ("error", "failed")
    return ToolCall(
        name=name,
        arguments=parse_arguments(_first(fields, "arguments", "args", "input", "parameters", "params", "tool_input")),
        id=None if call_id is None else jsontext.as_text(call_id),
        result=_first(fields, "result", "output", "observation"),
        # A JavaScript Error serialises as {}.
        error=error_text(fields.get("error")) if failed or fields.get("error") == {} else None,
        pending=fields.get("pending") is True,
    )


def _first(fields: Json, *keys: str, of: type = object) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None and isinstance(fields[key], of)), None)
