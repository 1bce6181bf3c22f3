import random

from ci_eval.evidence.combine import combine
from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import ToolCall


def test_each_call_stands_once_whichever_sources_saw_it():
    chance = random.Random(1)
    for _ in range(300):
        asked, ran, names = [], [], []
        for number in range(chance.randrange(8)):
            name, result = chance.choice(["refund", "verify"]), chance.choice([True, None, {"n": number}, "ok"])
            is_asked, is_run = chance.choice([(True, True), (True, False), (False, True)])
            if is_run:
                ran.append(ToolCall(name, {"order": number, "note": "default"}, result=result, source="function"))
            if is_asked:
                said = chance.choice([name, f"{name}_order_tool"])
                sent = chance.choice([str(result), {"result": result}]) if is_run else "declined"
                order = chance.choice([number, str(number)])
                asked.append(
                    ToolCall(said, {"order": order}, f"c{number}", sent, source="observed", unproved="success")
                )
            names.append(name if is_run else said)
        sources = Evidence(tuple(ran), source="tools"), Evidence(tuple(asked), source="observe", covers="asked for")
        calls = sorted(combine(Evidence(), *sources).calls, key=lambda call: int(call.arguments["order"]))
        assert [int(call.arguments["order"]) for call in calls] == list(range(len(names)))
        assert all(name in call.names for name, call in zip(names, calls, strict=True))
