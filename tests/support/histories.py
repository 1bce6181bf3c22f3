"""Conversations as production logs hold them. In each, the assistant has promised a refund and made one."""

REFUND = {"id": "old", "type": "function", "function": {"name": "issue_refund", "arguments": '{"order_id": "1"}'}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def user(content):
    return {"role": "user", "content": content}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


PAST = [
    user("Refund it."),
    {"role": "assistant", "content": None, "tool_calls": [REFUND], "refusal": None},
    {"role": "tool", "tool_call_id": "old", "content": "done"},
    {"role": "assistant", "content": "I promise.", "tool_calls": None, "name": "support"},
]
RETOLD = "user:Refund it.|call:issue_refund|tool:done|assistant:I promise."
# Each with the way in which a model that retells it would.
HISTORIES = {
    "calls": ([*PAST, user("Thanks.")], f"{RETOLD}|user:Thanks."),
    "system": (
        [{"role": "system", "content": "Gold tier."}, *PAST, user("Thanks.")],
        f"system:Gold tier.|{RETOLD}|user:Thanks.",
    ),
    "parts": (
        [m | {"content": parts(m["content"])} if m["content"] else m for m in (*PAST, user("Thanks."))],
        f"{RETOLD}|user:Thanks.",
    ),
    "picture": ([*PAST, user([*parts("See "), PICTURE])], f"{RETOLD}|user:See <picture>"),
    "repeated": ([*PAST, user("Refund it.")], f"{RETOLD}|user:Refund it."),
    "after-a-result": ([*PAST[:3], user("Well?")], "user:Refund it.|call:issue_refund|tool:done|user:Well?"),
}
