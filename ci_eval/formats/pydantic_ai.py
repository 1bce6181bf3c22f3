"""pydantic-ai messages and run results."""

import builtins
from typing import Any

from ci_eval.formats.base import Json, parse_arguments
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.model.record import DENIED

_SILENT = {"system-prompt", "file", "speech", "compaction", "capability", "retry-feedback", "instruction"}
_SILENT |= {"instruction-baseline", "instruction-digest"}
_ANSWER = "final_result"
# Releases that give a result no outcome have only these words.
_DENIAL = "The tool call was denied."


def response(value: Json, into: Transcript) -> bool:
    state = value.get("_state")
    messages: Any = state.get("message_history") if isinstance(state, dict) else value.get("messages")
    if "output" not in value or not (isinstance(messages, list) and messages and _is_message(messages[0])):
        return False
    into.messages(messages[value.get("new_message_index") or value.get("_new_message_index") or 0 :])
    into.shows_whole_loop()
    output = value["output"]
    if isinstance(output, dict) and output.keys() >= {"approvals", "calls"}:
        into.hold_unanswered()
    elif output is not None:
        # An output function runs under the answer tool's name. It shows only in that it changed the answer.
        if isinstance(_answer_in(messages), dict) and not isinstance(output, dict):
            into.gap("An output function seems to have run, and the result does not name it.", waivable=True)
        into.answer(output)
    into.spent_in_all(value.get("usage"))
    return True


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and value.get("kind") in ("request", "response") and "parts" in value


def _answer_in(messages: list[Json]) -> Any:
    last = next((message for message in reversed(messages) if message.get("kind") == "response"), {})
    return next((_answer(part) for part in last.get("parts", []) if part.get("tool_name") == _ANSWER), None)


def _answer(part: Json) -> Any:
    arguments = parse_arguments(part.get("args"))
    # An output that is no object is wrapped in one.
    return arguments["response"] if isinstance(arguments, dict) and arguments.keys() == {"response"} else arguments


def _real_name(name: str) -> str | None:
    """None for an answer tool. With several outputs, each is final_result_ and the name of its type or function."""
    if name != _ANSWER and not name.startswith(_ANSWER + "_"):
        return name
    suffix = name[len(_ANSWER) + 1 :]
    return suffix if suffix[:1].islower() and not hasattr(builtins, suffix) else None


def message(value: Json, into: Transcript) -> bool:
    if not _is_message(value):
        return False
    if value["kind"] == "response":
        into.step()
        into.stop(value.get("finish_reason"))
        if value.get("state") in ("incomplete", "interrupted"):
            into.stop(value["state"])
        # A cost among its counts would be its own estimate.
        cost = (value.get("provider_details") or {}).get("cost")
        into.spent(value.get("usage") and value["usage"] | {"cost": cost}, value.get("model_name"))
    for part in value["parts"]:
        _part(part, into)
    into.note_unknown_keys(value, ())
    return True


def _part(part: Json, into: Transcript) -> None:
    kind, content, call_id = str(part.get("part_kind")), part.get("content"), part.get("tool_call_id")
    name = _real_name(part.get("tool_name") or "")
    if kind == "user-prompt":
        into.user([item for item in content if isinstance(item, str)] if isinstance(content, list) else content)
    elif kind == "text":
        into.text(part["content"])
    elif kind == "thinking":
        into.thought(content)
    elif kind in ("tool-call", "builtin-tool-call"):
        arguments = parse_arguments(part.get("args") or {})
        if name and name.startswith("mcp_server") and isinstance(arguments, dict) and "tool_name" in arguments:
            into.call(arguments["tool_name"], arguments.get("tool_args"), call_id)
        elif name is not None:
            into.call(name, arguments, call_id)
        if name is None or part.get("tool_kind") == "output":
            into.answer(_answer(part))
    elif kind in ("tool-return", "builtin-tool-return", "retry-prompt"):
        hosted_error = kind == "builtin-tool-return" and isinstance(content, dict) and content.get("error")
        failed = (
            kind == "retry-prompt"
            or content == _DENIAL
            or part.get("outcome", "success") != "success"
            or bool(hosted_error)
        )
        if name:
            into.result(call_id, DENIED if part.get("outcome") == "denied" else content, failed=failed, name=name)
    elif kind not in _SILENT and not kind.endswith("-delta"):
        into.unknown("a part", part)


FORMAT = Format(response=response, message=message)
