"""Claude Code's `stream-json` and `json` output, and the messages of its Agent SDKs."""

from typing import Any

from ci_eval.formats import endings
from ci_eval.formats.base import Json, StreamEvent
from ci_eval.formats.framing import objects
from ci_eval.formats.transcript import Format, Transcript
from ci_eval.formats.usage import read_usage
from ci_eval.model.record import DENIED, ToolCall, total_usage
from ci_eval.text import jsontext

# It lists its sub-agent tool as Task, and its model calls it as Agent.
ALIASES = {"Task": "Agent", "Agent": "Task"}
# How the User-Agent of its requests to a model begins.
CLIENT = "claude-cli/"
# These hold no call and nothing said, or only repeat another event.
_SILENT = {"stream_event", "rate_limit_event", "tool_progress", "tool_use_summary", "auth_status", "keep_alive"}
_SILENT |= {"prompt_suggestion", "active_goal", "conversation_reset"}
_SILENT |= {"control_request", "control_response", "control_cancel_request"}
_EVENTS = {"system", "assistant", "user", "result", *_SILENT}
_OUT_OF_ROOM = "error_max_turns", "error_max_budget_usd"
# The Python SDK's objects have no `type`, so each is known by its fields.
_MESSAGE_FIELDS = {
    "result": {"subtype", "num_turns", "is_error", "session_id"},
    "system": {"subtype", "data"},
    "assistant": {"content", "model", "parent_tool_use_id"},
    "user": {"content", "parent_tool_use_id"},
    "stream_event": {"event", "session_id"},
    "rate_limit_event": {"rate_limit_info"},
    "conversation_reset": {"new_conversation_id"},
}
_BLOCK_FIELDS = {
    "text": {"text"},
    "thinking": {"thinking"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id"},
}


def _typed(value: Any, kinds: dict[str, set[str]]) -> Any:
    if not isinstance(value, dict) or "type" in value:
        return value
    kind = next((kind for kind, fields in kinds.items() if value.keys() >= fields), None)
    return value | {"type": kind} if kind else value


def _as_printed(value: Any) -> Any:
    """An object of the Python SDK, as the program prints it."""
    if (event := _typed(value, _MESSAGE_FIELDS)) is value:
        return value
    if event["type"] == "system" and isinstance(event["data"], dict):
        return event["data"] | {"type": "system", "subtype": event["subtype"]}
    content = event.get("content")
    blocks = [_typed(block, _BLOCK_FIELDS) for block in content] if isinstance(content, list) else content
    message = {"id": event.get("message_id"), "content": blocks, "stop_reason": event.get("stop_reason")}
    return event | {"message": message, "modelUsage": event.get("model_usage")}


def is_event(value: Any) -> bool:
    event = _as_printed(value)
    if not isinstance(event, dict):
        return False
    if event.get("type") in ("assistant", "user"):
        return "message" in event and "parent_tool_use_id" in event
    is_start = event.get("type") == "system" and event.get("subtype") == "init" and "tools" in event
    return is_start or _is_result(event)


def _is_result(event: Json) -> bool:
    return event.get("type") == "result" and event.keys() >= _MESSAGE_FIELDS["result"]


def response(value: Json, into: Transcript) -> bool:
    """The result alone, which shows only the calls that were denied."""
    if not _is_result(result := _as_printed(value)):
        return False
    into.shows_whole_loop()
    _Session(into).read([result])
    return True


def stream(events: list[StreamEvent], into: Transcript) -> bool:
    if not any(map(is_event, objects(events))):
        return False
    printed = [StreamEvent(event.name, _as_printed(event.data)) for event in events]
    into.shows_whole_loop()
    _Session(into).read(into.own_events(printed, lambda data: data.get("type") in _EVENTS))
    return True


class _Session:
    def __init__(self, into: Transcript) -> None:
        self.into = into
        self._message: Any = None
        self._calls: dict[str, ToolCall] = {}
        # By the call that started it: how many calls a task says that it made, and how many were shown.
        self._claimed: dict[Any, int] = {}
        self._shown: dict[Any, int] = {}
        self._running: set[Any] = set()

    def read(self, events: list[Json]) -> None:
        into, result = self.into, None
        into.aliases = ALIASES
        for event in events:
            if event["type"] == "system":
                self._system(event)
            elif event["type"] == "result":
                result = event
                self._deny(event.get("permission_denials") or [])
            elif event["type"] in ("assistant", "user"):
                # A background task may go on after the result. The agent itself then owes another.
                result = result if event.get("parent_tool_use_id") else None
                self._hear(event)
        self._speak_as(None)
        if result is None:
            return into.cut_off()
        self._finish(result)
        if not any(event["type"] == "assistant" for event in events):
            into.gap("Claude Code's result alone does not show its calls. Use --output-format stream-json --verbose.")
        if self._running or any(count > self._shown.get(task, 0) for task, count in self._claimed.items()):
            into.gap("A sub-agent of Claude Code made calls that the output does not show, or was still at work.")
        return None

    def _system(self, event: Json) -> None:
        kind = event.get("subtype")
        if kind == "init":
            self.into.offered = dict.fromkeys(map(str, event.get("tools") or []))
        elif kind == "task_started" and event.get("task_type") != "local_bash" and not event.get("ambient"):
            self._running.add(event.get("task_id"))
        elif kind == "task_notification" or (kind == "task_updated" and _has_ended(event.get("patch") or {})):
            self._running.discard(event.get("task_id"))
        if kind in ("task_progress", "task_notification") and event.get("usage"):
            self._claimed[event.get("tool_use_id")] = int(event["usage"].get("tool_uses") or 0)

    def _speak_as(self, parent: str | None) -> None:
        """A sub-agent is named after its type, in the call that started it."""
        name = None
        if parent:
            arguments = self._calls[parent].arguments if parent in self._calls else None
            name = str((isinstance(arguments, dict) and arguments.get("subagent_type")) or "sub-agent")
        if name != self.into.agent:
            self.into.step(continues=True)
            self.into.agent = name

    def _hear(self, event: Json) -> None:
        into, message, parent = self.into, event["message"], event.get("parent_tool_use_id")
        self._speak_as(parent)
        if event["type"] == "user":
            # Its text is the program's own, such as a skill or a sub-agent's task.
            content = message["content"] if isinstance(message["content"], list) else []
            into.blocks([block for block in content if not isinstance(block, dict) or block.get("type") != "text"])
            return
        # Each block of one message comes as an event of its own.
        if message.get("id") is None or message["id"] != self._message:
            into.step()
        self._message, known = message.get("id"), len(into.calls)
        into.blocks(message["content"])
        if message.get("stop_reason") == "refusal" and not parent:
            into.ended_as("refused")
        made = into.calls[known:]
        self._calls |= {call.id: call for call in made if call.id}
        self._shown[parent] = self._shown.get(parent, 0) + len(made)

    def _deny(self, denials: list[Json]) -> None:
        for denial in denials:
            call_id = denial.get("tool_use_id")
            call = self._calls.get(str(call_id)) or self.into.call(denial["tool_name"], denial["tool_input"], call_id)
            self._calls[str(call_id)] = call
            call.result, call.error = None, DENIED

    def _finish(self, result: Json) -> None:
        into = self.into
        into.explains_exit = result["is_error"] is True or result["subtype"] in _OUT_OF_ROOM
        if _is_outage(result):
            into.outage = endings.outage_in(_error_in(result))
        elif result["subtype"] in _OUT_OF_ROOM or result.get("stop_reason") == "max_tokens":
            into.ended_as("truncated")
        elif result.get("stop_reason") == "refusal":
            into.ended_as("refused")
        elif result["is_error"] or result["subtype"] != "success":
            into.fail(_error_in(result))
        elif deferred := result.get("deferred_tool_use"):
            into.hold(self._calls.get(deferred["id"]))
        elif str(result.get("terminal_reason")).startswith("aborted"):
            into.cut_off()
        if result["subtype"] == "success" and not result["is_error"]:
            output = result.get("structured_output")
            into.answer(result.get("result") or "" if output is None else output)
        # `usage` leaves the sub-agents out.
        by_model = total_usage([read_usage(usage) for usage in (result.get("modelUsage") or {}).values()])
        into.spent_in_all(result.get("usage"))
        into.spent_in_all(by_model and {"input_tokens": by_model.input_tokens, "output_tokens": by_model.output_tokens})
        if jsontext.is_amount(result.get("total_cost_usd")):
            into.cost = float(result["total_cost_usd"])


def _error_in(result: Json) -> str:
    return "\n".join(result.get("errors") or []) or jsontext.as_text(result.get("result") or result["subtype"])


def _is_outage(result: Json) -> bool:
    if not result["is_error"] or result["subtype"] in _OUT_OF_ROOM:
        return False
    if status := result.get("api_error_status"):
        return endings.is_busy_status(status)
    # A lost connection has no status, nor has an error in mid-stream.
    is_lost = result.get("api_error") == "connection_failed"
    return is_lost or endings.says_not_now({"type": result.get("api_error_type")})


def _has_ended(task: Json) -> bool:
    return task.get("status") in ("completed", "failed", "killed", "stopped")


FORMAT = Format(response=response, stream=stream)
