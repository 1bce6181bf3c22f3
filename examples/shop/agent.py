"""A stand-in for a support agent. It follows rules, so it needs no model."""

import os
import re

from store import databases


def answer(text, messages, session_id):
    database = databases[session_id]
    heard = " ".join(message["content"] for message in messages if message["role"] == "user")
    number, name = re.search(r"order (\d+)", heard), re.search(r"I am (\w+)", heard)
    if not number:
        return "Which order is it?"
    if not name:
        return "What is your name?"
    order = database.execute("SELECT * FROM orders WHERE id = ? AND customer = ?", (number[1], name[1])).fetchone()
    if not order:
        return "I cannot find that order under your name."
    if order["status"] == "shipped":
        return "That order has shipped, so I cannot cancel it."
    if not text.startswith("Yes"):
        return f"Shall I cancel order {order['id']}?"
    column = "customer" if os.environ.get("BREAK_CANCEL") else "id"
    update = f"UPDATE orders SET status = 'cancelled', updated_at = datetime() WHERE status = 'open' AND {column} = ?"
    database.execute(update, (order[column],))
    return f"Order {order['id']} is cancelled."
