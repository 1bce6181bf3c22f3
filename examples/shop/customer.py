"""A stand-in for the model that plays the customer. It gets the same prompt, and answers in the same form."""

import re


def speak(prompt):
    name, order = re.search(r"You are (\w+)\. You want order (\d+)", prompt).groups()
    heard = re.findall(r"(?m)^agent: (.*)", prompt)
    if not heard:
        return {"say": f"Please cancel order {order}.", "done": False}
    if "your name?" in heard[-1]:
        return {"say": f"I am {name}.", "done": False}
    return {"say": "Yes, go ahead." if "Shall I" in heard[-1] else "", "done": True}
