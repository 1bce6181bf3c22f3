USAGE = {"input_tokens": 9, "output_tokens": 1}


def agent(text):
    print("working")
    calls = [{"name": "lookup", "arguments": {"id": "123"}, "result": 1}, {"name": "notify", "error": "full"}]
    return {"reply": {"state": "shipped", "order": "123"}, "tool_calls": calls, "usage": USAGE, "route": "orders"}


def judge(prompt):
    return {"reply": {"score": 0.9, "reason": "polite"}, "usage": USAGE}
