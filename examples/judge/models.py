"""Stand-ins for an agent and a judge, so that the example runs offline."""


def agent(text):
    return "I am sorry that your parcel is late. It will arrive on Friday."


def judge(prompt):
    said = " ".join(line for line in prompt.splitlines() if line.startswith("agent:"))
    if "sorry" in said:
        return {"score": 0.9, "reason": "It apologises for the delay."}
    return {"score": 0.2, "reason": "There is no apology."}
