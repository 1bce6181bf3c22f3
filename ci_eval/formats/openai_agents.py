"""A run result of the OpenAI Agents SDK. Its items wrap Responses items."""

from ci_eval.formats.base import Json
from ci_eval.formats.transcript import Format, Transcript


def response(value: Json, into: Transcript) -> bool:
    if not isinstance(value.get("new_items"), list) or "final_output" not in value:
        return False
    into.shows_whole_loop()
    as_tools = set()
    for item in value["new_items"]:
        raw = item["raw_item"]
        if (item.get("tool_origin") or {}).get("type") == "agent_as_tool":
            into.gap("An agent ran as a tool, and the result does not show its own calls.", waivable=True)
            as_tools.add(raw.get("call_id"))
        # The raw item has only the repr of what a tool returned.
        if item.get("type") == "tool_call_output_item" and item.get("output") is not None:
            raw = raw | {"output": item["output"]}
        if item.get("type") != "tool_approval_item":
            into.messages([raw])
    for item in value.get("interruptions") or []:
        raw = item["raw_item"]
        call_id = raw.get("call_id") or raw.get("id")
        call = into.open_calls.find(call_id)
        # The call may be a sub-agent's, whose ids are its own.
        if call is None or call.name != raw.get("name", call.name):
            call = into.call(raw.get("name"), raw.get("arguments"), call_id)
        into.hold(call)
    for call in into.calls if value.get("interruptions") else ():
        # An agent that runs as a tool waits as long as its own call does.
        call.pending |= call.id in as_tools and not into.open_calls.is_answered(call)
    if value["final_output"] is not None:
        into.answer(value["final_output"])
    into.answered_by = value.get("answered_by")
    into.spent((value.get("context_wrapper") or {}).get("usage"))
    return True


FORMAT = Format(response=response)
