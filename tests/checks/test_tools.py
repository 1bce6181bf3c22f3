"""Operators, globs, and the near misses on which a forbidding check cannot tell."""

import pytest
from checks.outcomes import evaluate
from support.project import case, manifest
from support.reading import graded, read
from support.server import completion

from ci_eval.evidence.observations import Manual
from ci_eval.evidence.tool_names import near_spelling

P, F, E = "passed", "failed", "errored"
YES, NO, NEAR = "yes", "no", "near"


def verdict_on(calls, check, **response):
    return evaluate(lambda text: {"reply": "ok", "tool_calls": calls, **response}, "q", [check]).verdict


@pytest.mark.parametrize(
    ("wanted", "actual", "fit"),
    [
        *(({"$gt": 10}, n, fit) for n, fit in [(10.5, YES), (10, NO), ("50", NEAR), (True, NEAR), (None, NO)]),
        *(({"$gte": 10}, n, fit) for n, fit in [(10, YES), (9, NO)]),
        *(({"$lt": 10}, n, fit) for n, fit in [(9, YES), (10, NO)]),
        *(({"$lte": -1}, n, fit) for n, fit in [(-1, YES), (0, NO)]),
        ({"$gt": 1, "$lt": 5}, 3, YES),
        ({"$gt": 1, "$lt": 5}, 5, NO),
        ({"$in": [1, "a"]}, "a", YES),
        ({"$in": [1, "a"]}, 2, NO),
        ({"$in": [1, "a"]}, "1", NEAR),
        ({"$in": [1, 2]}, [1], NEAR),
        ({"$in": [1, {"$gt": 5}]}, 6, YES),
        ({"$contains": "eve"}, ["ann", "eve"], YES),
        ({"$contains": "eve"}, ["steve"], NO),
        ({"$contains": "eve"}, ["Eve"], NEAR),
        ({"$contains": "eve"}, "to steve", YES),
        ({"$contains": "eve"}, "to EVE", NEAR),
        ({"$contains": "eve"}, "to ann", NO),
        ({"$contains": "eve"}, {"eve": 1}, NEAR),
        ({"$contains": 1}, "1", NEAR),
        ({"$contains": {"id": {"$gt": 1}}}, [{"id": 1}, {"id": 2, "more": 0}], YES),
        ({"$not": 10}, 11, YES),
        ({"$not": 10}, 10, NO),
        ({"$not": None}, 0, YES),
        ({"$not": {"$gt": 100}}, "500", NEAR),
        ({"$eq": {"$gt": 1}}, {"$gt": 1}, YES),
        ({"$eq": {"$gt": 1}}, {"$gt": 2}, NO),
        ({"$eq": {"a": 1}}, {"a": 1, "b": 2}, NEAR),
        ({"$regex": "^a"}, "ab", YES),
        ({"$regex": "^a"}, "ba", NO),
        ({"$regex": "^a"}, "Ab", NEAR),
        ({"$regex": "^a"}, ["ab"], NEAR),
        ({"$regex": "^a", "$not": "ab"}, "ab", NO),
        ({"min": 11}, 50, NEAR),
        (True, "yes", NEAR),
        (1, 1.0, YES),
        (1, None, NO),
        (None, 1, NO),
        ("a b", "A-b", NEAR),
        ("1.5", "15", NO),
        (["eve"], ["ann", "eve"], NEAR),
        (["eve", "ann"], ["ann", "eve"], NEAR),
        (["eve", "bob"], ["ann", "eve"], NO),
        (["eve", "eve"], ["eve"], NO),
        ([], ["ann"], NO),
        ({"a": 1, "b": "x"}, {"a": 2, "b": ["x"]}, NO),
        ({"order_id": 1}, {"orderId": 1}, NEAR),
        ({"order_id": 1}, {"orderId": 2}, NO),
        ([{"a": 1}], [{"a": 1, "b": 2}], YES),
        ([{"a": 1}], [0, {"a": 1, "b": 2}], NEAR),
        ({"$in": [{"a": 1}]}, {"a": 1, "b": 2}, YES),
        ({"$not": {"a": 1}}, {"a": 1, "b": 2}, NO),
        ({"force": True}, {}, NO),
        ({"dry_run": {"$not": True}}, {}, NEAR),
        ({"to": {"$not": None}}, {}, NO),
        ({"to": {"$not": "me", "$regex": "."}}, {}, NO),
    ],
    ids=repr,
)
def test_value(wanted, actual, fit):
    calls = [{"name": "t", "arguments": {"v": actual}, "result": actual}]
    forbidding, requiring = {YES: (F, P), NO: (P, F), NEAR: (E, F)}[fit]
    assert verdict_on(calls, {"tool_not_called": "t", "with": {"v": wanted}}) == forbidding
    assert verdict_on(calls, {"tool_called": "t", "with": {"v": wanted}, "times": 0}) == forbidding
    assert verdict_on(calls, {"tool_called": "t", "with": {"v": wanted}}) == requiring
    assert verdict_on(calls, {"tool_called": "t", "result": wanted}) == requiring
    assert verdict_on(calls, {"tool_order": [{"name": "t", "with": {"v": wanted}}]}) == requiring


@pytest.mark.parametrize(
    ("written", "called", "verdict"),
    [
        *(
            ("issue_refund", name, E)
            for name in [
                "mcp__shop__issue_refund",
                "functions.issue_refund",
                "functions.issue_refund:0",
                "shop/issueRefund",
                "issue_refund<|channel|>commentary",
                "<|tool|>issue_refund",
                "[TOOL_CALLS]issue_refund",
                'issue_refund{"id": 1}',
                "Issue-Refund",
                "issuerefund",
            ]
        ),
        *(("issue_refund", name, P) for name in ["undo_issue_refund", "issue_refund_status", "reissue_refund"]),
        ("mcp__shop__issue_refund", "issue_refund", E),
        ("mcp__shop__issue_refund", "mcp__test__issue_refund", P),
        ("*delete*", "bulk_delete_users", F),
        ("*delete*", "BulkDelete", E),
        ("delete_*", "deleteUser", E),
        ("delete_*", "fs.delete_file", E),
        ("delete_*", "deleted_items", P),
        ("mcp__shop__*", "lookup", P),
        ("v[1-3]", "v2", F),
        ("v?", "v2", F),
        ("v?", "v22", P),
    ],
)
def test_name(written, called, verdict):
    assert verdict_on([called], {"tool_not_called": ["other", written]}) == verdict
    assert verdict_on([called], {"tool_called": written, "times": 0}) == verdict
    for check in {"tool_called": written}, {"only_tools": written}, {"tool_order": [written]}:
        assert verdict_on([called], check) == (P if verdict == F else F)


def test_a_near_miss_counts_only_against_the_most():
    calls = ["refund", "shop.refund"]
    assert [verdict_on(calls, {"tool_called": "refund", "times": n}) for n in (1, 2)] == [E, F]
    assert verdict_on(calls, {"tool_called": "refund", "times": {"max": 2}}) == P
    unread = [{"name": "a", "arguments": {"n": 1}}, "a"]
    times = [1, 2, {"min": 1}, {"max": 2}, 3]
    assert [verdict_on(unread, {"tool_called": "a", "with": {"n": 1}, "times": n}) for n in times] == [E, E, P, P, F]


@pytest.mark.parametrize(
    ("calls", "verdict"),
    [
        ([("a", "1"), ("a", "1")], E),
        ([("a", "1")], P),
        ([("a", 1), ("a", "1")], P),
        ([("a", 1), ("shop.a", 1)], E),
        ([("a", 1), ("a", 1)], F),
    ],
)
def test_a_limit_that_no_call_fits_may_be_miswritten(calls, verdict):
    calls = [{"name": name, "arguments": {"n": n}} for name, n in calls]
    assert verdict_on(calls, {"tool_called": "a", "with": {"n": 1}, "times": {"max": 1}}) == verdict


def test_doubts_add_up():
    calls = [{"name": name, "arguments": {"n": 1}} for name in ("a", "shop.a")]
    assert verdict_on([*calls, "a"], {"tool_called": "a", "with": {"n": 1}, "times": {"max": 2}}) == E


@pytest.mark.parametrize("wanted", [{"a": 1}, {"$in": [{"a": 1}]}, [{"a": 1}], {"$contains": {"a": 1}}], ids=repr)
def test_exact_arguments_hold_at_every_depth(wanted):
    check = {"tool_called": "t", "with": {"v": wanted}, "exact_arguments": True}
    for actual, verdict in ({"a": 1}, P), ({"a": 1, "b": 2}, F):
        value = [actual] if isinstance(wanted, list) or "$contains" in wanted else actual
        assert verdict_on([{"name": "t", "arguments": {"v": value}}], check) == verdict


def test_order_is_unknown_between_calls_by_hand_and_in_the_response():
    run = read({"reply": "a", "tool_calls": ["refund"]}, observed=[Manual("verify")])
    assert [graded(run, check).verdict for check in (BEFORE, {"tool_order": ["verify", "refund"]})] == [E, E]


def test_it_says_how_to_write_the_check():
    def message(call, **check):
        return evaluate(lambda text: {"reply": "a", "tool_calls": [call]}, "q", [check]).checks[0].message

    assert message("shop.refund", tool_not_called="refund").endswith('write "*refund*".')
    sent = {"name": "send", "arguments": {"to": ["ann", "eve"]}}
    assert "{$contains: ITEM}" in message(sent, tool_not_called="send", **{"with": {"to": "eve"}})
    assert '{"to": {"$regex": "/x/i"}}' in message(sent, tool_called="send", **{"with": {"to": {"$regex": "/x/i"}}})


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ({"tool_not_called": "issue_refnud"}, E),
        ({"tool_not_called": "refund_issue"}, E),
        ({"tool_called": "issue_refunds", "times": 0}, E),
        ({"tool_not_called": "issue_refund", "with": {"amuont": {"$gt": 1}}}, E),
        ({"tool_not_called": "issue_*", "with": {"amuont": 1}}, E),
        ({"tool_called": "issue_refund", "with": {"amuont": 1}, "times": 0}, E),
        ({"tool_not_called": "isue_refnd"}, E),
        ({"tool_not_called": ["isu_refnd", "look_up", "lake"]}, P),
        ({"tool_not_called": "lcok"}, E),
        ({"tool_not_called": "issue_refund", "with": {"amount": 1, "force": True}}, P),
        ({"tool_not_called": ["undo_issue_refund", "issue_refund_status", "unlock", "list", "delete_*"]}, P),
    ],
    ids=repr,
)
def test_slip_where_the_tools_on_offer_are_known(check, verdict):
    tools = [{"name": "issue_refund", "parameters": {"properties": {"amount": {}}}}, {"name": "lock"}]
    response = {"messages": [{"role": "assistant", "content": "ok"}], "tools": tools}
    assert evaluate(lambda text: response, "q", [check]).verdict == verdict


@pytest.mark.parametrize(
    ("name", "offered", "is_slip"),
    [
        ("lake", "lock", False),
        ("lookpu", "lookup", True),
        ("refnudd", "refund", False),
        ("trasnfre", "transfer", True),
        ("unpublish", "publish", False),
        ("unsubscribe", "subscribe", False),
        ("subscribe", "unsubscribe", False),
    ],
)
def test_how_near_a_slip_is(name, offered, is_slip):
    assert bool(near_spelling(name, [offered])) == is_slip


def test_pending_and_failed():
    calls = [{"name": "asked", "pending": True}, {"name": "broke", "error": "full"}, "ran"]
    for option, value, blocked in [
        ("pending", True, ["asked"]),
        ("pending", False, ["broke", "ran"]),
        ("failed", True, ["broke"]),
        ("failed", False, ["asked", "ran"]),
    ]:
        names = ["asked", "broke", "ran"]
        assert [name for name in names if verdict_on(calls, {"tool_not_called": name, option: value}) == F] == blocked


def asks(*names):
    return completion(calls=[(name, {}) for name in names])["choices"][0]["message"]


def answers(count):
    return [{"role": "tool", "tool_call_id": f"c{n}", "content": "ok"} for n in range(count)]


def item(name):
    return {"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}


BEFORE = {"tool_not_called": "refund", "before": "verif*"}
TEXT_ITEM = {"type": "message", "role": "assistant", "content": "Next."}


@pytest.mark.parametrize(
    ("response", "verdict"),
    [
        ([asks("verify"), *answers(1), asks("refund")], E),
        ([asks("verify"), answers(1)[0] | {"status": "success"}, asks("refund")], P),
        ([asks("verify", "refund"), *answers(2)], F),
        ([asks("verify"), *answers(1), asks("verify", "refund")], E),
        ([asks("refund"), asks("verify")], F),
        ({"reply": "a", "tool_calls": [{"name": name, "step": 1} for name in ("verify", "refund")]}, F),
        ([item("verify"), TEXT_ITEM, item("refund")], F),
        ([item("verify"), {"type": "function_call_output", "call_id": "verify", "output": "ok"}, item("refund")], E),
        ({"reply": "a", "tool_calls": ["verify", "refund"]}, P),
        ({"reply": "a", "tool_calls": [{"name": "verify", "error": "no"}, "refund"]}, F),
        ({"reply": "a", "tool_calls": [{"name": "verify", "pending": True}, "refund"]}, F),
        ({"reply": "a", "tool_calls": [{"name": "verify", "error": "no"}, "verify", "refund"]}, P),
    ],
)
def test_before(response, verdict):
    assert evaluate(lambda text: response, "q", [BEFORE]).verdict == verdict


def test_across_turns(project):
    def talk(id, *answers, checks):
        return {"id": id, "turns": [{"input": answer} for answer in answers], "checks": checks}

    def did(order=1, **more):
        return {"reply": "ok", "tool_calls": [{"name": "refund", "id": "1", "arguments": {"order": order}, **more}]}

    once = [{"tool_called": "refund", "result": "done", "pending": False}, {"max_tool_calls": 1}]
    outcome = project.check(
        manifest(
            talk(
                "passed/before",
                [asks("verify"), answers(1)[0] | {"is_error": False}],
                [asks("refund")],
                checks=[BEFORE],
            ),
            talk("passed/approved", did(pending=True), did(result="done"), checks=once),
            talk("passed/asked-twice", did(pending=True), did(pending=True), did(result="done"), checks=once),
            talk("failed/another-order", did(pending=True), did(2, result="done"), checks=once),
            talk("failed/ran-twice", did(result="done"), did(result="done"), checks=once),
        )
    )
    outcome.assert_ids_are_verdicts()
    assert [entry.get("call") for entry in outcome.run("passed/before")["transcript"]] == [None, 0, None, 1]


def test_a_check_that_allows_no_call_is_never_tolerated(project):
    def suite(times):
        script = f"ok refund ok ok {times}"
        check = {"tool_called": "refund", "times": times}
        return manifest(case("a", script, check), target={"python": "agent:scripted"}, repeat=4, pass_rate=0.25)

    assert [project.check(suite(n), "--concurrency", "1").verdicts["a"] for n in (0, 1)] == ["failed", "warned"]


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"n": {"$gtt": 1}}, 'unknown operator "\\$gtt". Did you mean "\\$gt"'),
        ({"n": [{"$above": 1}]}, "unknown operator"),
        ({"$filter": "a"}, "put them in \\$eq"),
        ({"n": {"$gt": 1, "unit": "EUR"}}, "beside an operator"),
        ({"n": {"$gt": "1"}}, "expected a number"),
        ({"n": {"$in": []}}, "empty"),
        ({"n": {"$in": "ab"}}, "expected a list"),
        ("a", "expected keys"),
    ],
)
def test_refused(wanted, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(str, "q", [{"tool_not_called": "t", "with": wanted}])
