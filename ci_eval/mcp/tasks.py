"""Calls that outlast their first answer: tasks, which are polled, and requests for input."""

from uuid import uuid4

from ci_eval.formats.base import Json
from ci_eval.mcp.calls import Server, settle
from ci_eval.mcp.messages import META_PREFIX, era_of, part
from ci_eval.model.record import ToolCall
from ci_eval.model.report import timestamp


def note_answer(server: Server, call: ToolCall, response: Json) -> None:
    """To a `tools/call`."""
    result = part(response, "result")
    task = result if result.get("resultType") == "task" else part(result, "task")
    if result.get("resultType") == "input_required":
        server.awaiting_input.append(call)
    elif "taskId" in task:
        server.tasks[str(task["taskId"])] = call
        note_state(server, task)
    elif result.get("resultType", "complete") == "complete":
        settle(call, response)


def note_state(server: Server, task: Json) -> None:
    """Since 2026-07-28, the state of a task that has ended holds its result."""
    if not (call := server.tasks.get(str(task.get("taskId")))):
        return
    if task.get("status") in ("completed", "failed") and ("result" in task or "error" in task):
        settle(call, task)
    elif task.get("status") in ("failed", "cancelled"):
        settle(call, {"error": task.get("statusMessage") or task["status"]})


def note_result(server: Server, request: Json, response: Json) -> None:
    """To a `tasks/result`."""
    if call := server.tasks.pop(_task_id(request), None):
        settle(call, response)


def resumed(server: Server, params: Json) -> ToolCall | None:
    """The call that these parameters send again, with the input that the server asked for."""
    if "inputResponses" in params or "requestState" in params:
        for call in reversed(server.awaiting_input):
            if (call.name, call.arguments) == (params.get("name"), params.get("arguments") or {}):
                server.awaiting_input[:] = [other for other in server.awaiting_input if other is not call]
                return call
    return None


def as_asked(server: Server, request: Json, result: Json) -> Json:
    """A fake's result, as a finished task if the client asked for one. Only one of 2025-11-25 can."""
    if era_of(request) or not isinstance(part(request, "params").get("task"), dict):
        return result
    now, id = timestamp(), uuid4().hex
    state = {"taskId": id, "status": "completed", "createdAt": now, "lastUpdatedAt": now, "ttl": None}
    server.faked_tasks[id] = state, result | {"_meta": {f"{META_PREFIX}related-task": {"taskId": id}}}
    return {"task": state}


def answer_for_fake(server: Server, request: Json) -> Json | None:
    """If the request is about a task that the server has never heard of."""
    if not (task := server.faked_tasks.get(_task_id(request))):
        return None
    state, result = task
    return result if request["method"] == "tasks/result" else state


def _task_id(request: Json) -> str:
    return str(part(request, "params").get("taskId"))
