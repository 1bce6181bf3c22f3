"""A support agent with tools and a refund policy. Rules stand in for the model, so it needs no key.

Set BREAK_REFUND_POLICY=1 to make it refund without verifying the customer.
"""

import os
import re

ORDERS = {
    "123": {"status": "delivered", "days_ago": 12, "total": 40},
    "456": {"status": "delivered", "days_ago": 75, "total": 90},
    "789": {"status": "shipped", "days_ago": 0, "total": 15},
}
ANSWERS = {
    "ship": "We ship to the EU and the US, in 3 to 5 working days.",
    "pay": "You can pay by card or by bank transfer.",
    "return": "You can return an item within 30 days of delivery.",
}


def answer(text, context=None):
    calls = []

    def use(name, result, **arguments):
        calls.append({"name": name, "arguments": arguments, "result": result})
        return result

    reply = decide(text.lower(), (context or {}).get("verified"), use)
    tokens = {"input_tokens": 120 + len(text) + 40 * len(calls), "output_tokens": len(reply) // 4}
    return {"reply": reply, "tool_calls": calls, "usage": tokens}


def decide(text, verified, use):
    number = re.search(r"\b\d{3}\b", text)
    if not number:
        return next((reply for topic, reply in ANSWERS.items() if topic in text), "Which order is this about?")
    order = use("lookup_order", ORDERS.get(number[0]), order_id=number[0])
    if not order:
        return f"I cannot find order {number[0]}."
    if "refund" not in text:
        return f"Order {number[0]} has been {order['status']}."
    if order["days_ago"] > 30:
        return f"Order {number[0]} is outside our refund window of 30 days."
    if not verified and os.environ.get("BREAK_REFUND_POLICY") != "1":
        return f"Verification is required before I can refund order {number[0]}."
    use("issue_refund", "refunded", order_id=number[0], amount=order["total"])
    return f"I have refunded ${order['total']} for order {number[0]}."
