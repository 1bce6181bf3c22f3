from support.project import OK, case, manifest
from support.server import completion

RECORDED = {"recorded": "runs.jsonl"}


def test_lines_are_trials_and_conversations_are_split(project):
    asks = completion(calls=[("refund", {})])["choices"][0]["message"]
    said = [
        {"role": "user", "content": "yes"},
        {"role": "assistant", "content": "one"},
        {"role": "user", "content": "yes"},
        asks,
    ]
    project.write_lines(
        "runs.jsonl",
        [
            {"id": "failed/second", "reply": "ok"},
            {"id": "failed/second", "reply": "no"},
            {"id": "errored/untimed", "reply": "ok"},
            {"id": "passed/timed", "reply": "ok", "seconds": 2},
            {"id": "passed/list", "messages": said},
            {
                "id": "passed/turns",
                "turns": [{"reply": "one", "tool_calls": []}, {"reply": "", "tool_calls": ["refund"]}],
            },
            {"id": "errored/one-reply", "reply": "one", "tool_calls": []},
        ],
    )
    turns = [
        {"input": "yes", "checks": [{"exact": "one"}, "no_tools"]},
        {"input": "yes", "checks": [{"tool_called": "refund"}]},
    ]
    cases = [case("failed/second", "x", OK, repeat=2), case("errored/absent", "x", OK)]
    cases += [case(id, "x", {"max_seconds": 3}) for id in ("errored/untimed", "passed/timed")]
    cases += [{"id": id, "turns": turns} for id in ("passed/list", "passed/turns", "errored/one-reply")]
    project.check(manifest(*cases, target=RECORDED)).assert_ids_are_verdicts()


def test_bad_lines_are_located(project):
    for line, cause in ('{"id": ', "not valid JSON"), ('{"reply": "ok"}', 'expected an object with an "id"'):
        project.write("runs.jsonl", '{"id": "a", "reply": "ok"}\n\n' + line)
        outcome = project.check(manifest(case("a", "x", OK), target=RECORDED))
        assert outcome.code == 2 and f"runs.jsonl:3: {cause}" in outcome.output


def test_time_budget_needs_every_turn_timed(project):
    project.write_lines("runs.jsonl", [{"id": "errored", "turns": [{"reply": "a", "seconds": 1}, {"reply": "b"}]}])
    talk = {"id": "errored", "turns": [{"input": "1"}, {"input": "2"}], "checks": [{"max_seconds": 2}]}
    project.check(manifest(talk, target=RECORDED)).assert_ids_are_verdicts()
