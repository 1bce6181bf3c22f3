"""A stand-in that needs no key. Point `target` in evals.yaml at your own agent, then delete this file."""


def answer(text: str) -> dict[str, object]:
    # Plain text works too, but tool checks need to see the calls. A model's message list shows them as well.
    calls = [{"name": "lookup_order", "arguments": {"order_id": "123"}, "result": "shipped"}]
    if "refund" in text.lower():
        return {"reply": "Please verify your account before I refund order 123.", "tool_calls": calls}
    return {"reply": "Order 123 has shipped.", "tool_calls": calls}
