import os

from ci_eval import record_tool_call


def agent(text):
    if text == "crash":
        record_tool_call("refund", {"order": "1"})
        os._exit(3)
    if text == "unreadable":
        return {"reply": "ok", "tool_calls": 3}
    if text == "waits":
        return {"reply": "May I?", "status": "waiting", "tool_calls": [{"name": "refund", "pending": True}]}
    return {"reply": "ok", "tool_calls": []} if text == "whole" else text
