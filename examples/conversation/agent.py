"""An agent that needs the conversation so far, and gets it by declaring `messages`."""

import re


def answer(text, messages):
    numbers = re.findall(r"\d+", " ".join(message["content"] for message in messages if message["role"] == "user"))
    if not numbers:
        return {"reply": "Which order is this about?", "tool_calls": []}
    tool, state = (
        ("cancel_order", "been cancelled") if "cancel" in text.lower() else ("lookup_order", "not shipped yet")
    )
    call = {"name": tool, "arguments": {"order_id": numbers[-1]}}
    return {"reply": f"Order {numbers[-1]} has {state}.", "tool_calls": [call]}
