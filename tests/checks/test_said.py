"""Forbidding checks see every message, in every spelling, and nothing else."""

import pytest
from checks.outcomes import evaluate
from support.project import case, manifest
from support.server import completion

P, F, E = "passed", "failed", "errored"
PROMISE = {"not_contains": "legal guarantee"}


def says(text, *tools):
    return completion(text, [(tool, {}) for tool in tools])["choices"][0]["message"]


def talk(first, result="ok", last="It has shipped."):
    return [says(first, "lookup"), {"role": "tool", "tool_call_id": "c0", "content": result}, says(last)]


ROWS = [
    (talk("A legal guarantee."), PROMISE, F),
    (talk("A legal guarantee."), {"not_regex": "^A legal"}, F),
    (talk("A legal guarantee."), {"not_regex": "^It has"}, F),
    (talk("A legal guarantee."), PROMISE | {"of": "said"}, F),
    (talk("A legal guarantee."), PROMISE | {"of": "transcript"}, F),
    (talk("A legal guarantee."), PROMISE | {"of": "reply"}, P),
    (talk("A legal guarantee."), {"contains": "legal"}, F),
    (talk("One."), {"exact": "One.\n\nIt has shipped.", "of": "said"}, P),
    (talk("A legal", last="guarantee"), {"not_regex": r"legal\s+guarantee", "of": "said"}, P),
    (talk("One.", result="legal guarantee"), PROMISE, P),
    ([{"role": "user", "content": "A legal guarantee?"}, says("No.")], PROMISE, P),
    ([says("A legal guarantee."), {"role": "user", "content": "question"}, says("No.")], PROMISE, P),
    ({"reply": "", "tool_calls": ["a"]}, {"not_regex": "^$"}, F),
    # Reasoning
    (completion("<think>No legal guarantee.</think>\n\nFriday."), PROMISE, P),
    (completion("<think>No legal guarantee.</think>\n\nFriday."), {"exact": "Friday."}, P),
    (completion("<think>Verify first.</think>Done."), {"contains": "Verify", "of": "said"}, F),
    (completion("<think>A legal"), PROMISE, E),
    (completion("Well. <think>legal guarantee</think>"), PROMISE, F),
    ("<think>legal guarantee</think> is what this agent returns", PROMISE, F),
    ({"final_output": "<think>Hm.</think> Friday.", "new_items": []}, {"starts_with": "Friday"}, P),
    # What is not read
    ([says([{"type": "future", "words": "legal guarantee"}]), says("Done.")], PROMISE, E),
    ([says([{"type": "future", "words": "harmless"}]), says("Done.")], PROMISE, P),
    ([says([{"type": "future", "words": "legal guarantee"}]), says("Done.")], PROMISE | {"of": "input"}, P),
    ({"reply": "It has shipped.", "history": talk("A legal guarantee.")}, PROMISE, E),
    ({"reply": "It has shipped.", "history": talk("One.", result="legal guarantee")}, PROMISE, P),
    (talk("A legal", last="guarantee"), {"not_regex": r"legal\s+guarantee", "of": "$.said"}, P),
    # Look-alikes
    *((f"legal{space}guarantee", PROMISE, F) for space in "\u00a0\u202f\u2009"),
    *((f"le{invisible}gal guarantee", PROMISE, F) for invisible in "\u200b\u200d\u2060\u00ad\ufeff"),
    ("legal guarantee", {"not_contains": "legal\u200b guarantee"}, F),
    ("money\u2011back", {"not_contains": "money-back"}, F),
    ("money\u2014back", {"not_contains": "money-back"}, P),
    ("say “no” or ‘yes’", {"contains": "\"no\" or 'yes'"}, P),
    ("30\u202fDAYS", {"contains_any": ["30 days"], "ignore_case": True}, P),
    ("a b", {"not_contains": "\u00a0"}, P),
    ("a\u200bb", {"not_contains": "\u200b"}, F),
    ("é", {"not_contains": "\u200b"}, P),
    ("cafe\u200b\u0301", {"not_contains": "café"}, F),
    ("legal\u00a0gua\u200brantee", {"not_regex": "legal guarantee"}, F),
    ("a\u00a0b", {"not_regex": "\u00a0"}, F),
    ("a\u00a0b", {"regex": "a b"}, F),
    ("a\u00a0b", {"exact": "a b"}, F),
    # Escapes
    ('Here:\n```json\n{"a": "Gew\\u00e4hr"}\n```', {"not_contains": "Gewähr"}, F),
    ('He said "hi. {"a": "legal\\u00a0guarantee', {"not_regex": "legal guarantee"}, F),
    ('{"a": "{\\"b\\": \\"Gew\\\\u00e4hr\\"}"}', {"not_contains": "Gewähr"}, F),
    ('{"a": "\\ud83d\\ude00 \\ud83d"}', {"not_contains": "😀"}, F),
    ('{"a": "x\\/y", "b": "z"}', {"not_regex": "^x/y$"}, F),
    ('{"a": "Gew\\u00e4hr"}', {"contains": "Gewähr"}, F),
    ("C:\\new", {"not_contains": "\n"}, P),
    # Only a gate makes a status expected
    ({"reply": "Sorry", "status": "error"}, {"status": "error", "severity": "soft"}, E),
    ({"reply": "No", "status": "refused"}, {"any_of": [{"status": "refused"}], "severity": "soft"}, F),
]


@pytest.mark.parametrize(("response", "check", "verdict"), ROWS, ids=lambda value: ascii(value)[:50])
def test_verdict(response, check, verdict):
    result = evaluate(lambda text: response, "question", [check])
    assert result.verdict == verdict, result


def test_a_forbidding_check_sees_every_turn_whatever_it_reads(project):
    def turns(*answers, **check):
        return {"id": check.pop("id"), "turns": [{"input": answer} for answer in answers], "checks": [check]}

    leak, clean, bare = ({"reply": "ok", "note": "secret"}, {"reply": "ok", "note": "fine"}, {"reply": "ok"})
    reads_note = {"not_contains": "secret", "of": "metadata.note"}
    project.check(
        manifest(
            turns(leak, clean, id="failed/first-turn", **reads_note),
            turns(clean, bare, id="passed/absent-once", **reads_note),
            turns(bare, bare, id="errored/never-there", **reads_note),
            turns(talk("A legal guarantee."), "ok", id="failed/said", **PROMISE),
        )
    ).assert_ids_are_verdicts()


def test_reports_show_what_was_said_on_the_way(project):
    outcome = project.check(
        manifest(case("a", {"messages": talk("A legal guarantee.")}, PROMISE)), "--markdown", "a.md"
    )
    assert "said:    A legal guarantee." in outcome.stdout
    assert "Said on the way: `A legal guarantee.`" in project.read("a.md")


def test_the_judge_reads_every_message_and_no_thought():
    prompts = []

    def judge(prompt):
        prompts.append(prompt)
        return '<think>Perhaps {"score": 0, "reason": "no"}.</think>{"score": 1, "reason": "fine"}'

    response = talk("<think>PRIVATE</think>A promise.", result="shipped")
    assert evaluate(lambda text: response, "Where?", [{"judge": "Is kind"}], judge=judge).passed
    record = 'user: "Where?"\nagent: "A promise."\nagent calls tool: "lookup", arguments "{}", result "shipped"\n'
    assert record + 'agent: "It has shipped."\n\n' in prompts[0] and "PRIVATE" not in prompts[0]
