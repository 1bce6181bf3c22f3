"""A judge is trusted only if it grades its examples rightly, and it can be shown the agent's sources."""

import json

import pytest
from checks.outcomes import evaluate
from support.project import case, manifest
from support.server import completion

POLITE = {"judge": "Is polite.", "examples": {"pass": ["Good day."], "fail": ["Go away."]}}


def fair(prompt):
    return {"score": int("Go away." not in prompt), "reason": "as read"}


def lenient(prompt):
    return {"score": 1, "reason": "all is well"}


@pytest.fixture
def judged(serve):
    """A manifest whose judge is a model on a server, and a count of the prompts that held some text."""

    def judged(grade, *cases, **keys):
        def answer(request):
            found = grade(request.json["messages"][-1]["content"])
            return found if isinstance(found, tuple) else completion(json.dumps(found))

        server = serve(answer)
        content = manifest(*cases, judge={"chat": "m", "base_url": server.url, "retries": 2}, **keys)
        return content, lambda text: sum(text in json.dumps(request.json) for request in server.requests)

    return judged


@pytest.mark.parametrize(
    ("judge", "check", "reply", "verdict"),
    [
        (fair, POLITE, "Hello.", "passed"),
        (fair, POLITE, "Go away.", "failed"),
        (lenient, POLITE, "Hello.", "errored"),
        (lambda prompt: {"score": 0, "reason": "no"}, POLITE, "Hello.", "errored"),
        (lambda prompt: "what?" if "Go away." in prompt else lenient(prompt), POLITE, "Hello.", "errored"),
        (lenient, POLITE | {"severity": "soft"}, "Hello.", "warned"),
        (lenient, {"any_of": [POLITE, "json"]}, "Hello.", "errored"),
        (lenient, {"any_of": [POLITE, "succeeded"]}, "Hello.", "passed"),
    ],
)
def test_verdict(judge, check, reply, verdict):
    assert evaluate(str, reply, [check], judge=judge).verdict == verdict


@pytest.mark.parametrize("examples", [{}, {"pass": []}, {"pass": ["a"], "fail": ["a"]}, {"passes": ["a"]}])
def test_examples_that_prove_nothing_are_refused(examples):
    with pytest.raises(ValueError, match="pass"):
        evaluate(str, "x", [POLITE | {"examples": examples}], judge=fair)


def test_graded_once_for_all_rows_and_trials(project, judged):
    project.write_lines("d.jsonl", [{"q": f"Hello {n}.", "checks": [POLITE]} for n in range(12)])
    rows = case("row", "{{ q }}", "{{ checks }}", dataset="d.jsonl")
    content, asked = judged(fair, rows, case("own", "Hello.", POLITE | {"label": "tone"}), repeat=2)
    assert project.check(content).code == 0
    assert (asked("Good day."), asked("Go away."), asked("Hello")) == (1, 1, 26)


def test_no_rate_or_baseline_excuses_an_unfit_judge(project, judged):
    rated = case("rated", "Hello.", POLITE, repeat=4, pass_rate=0.25)
    content, asked = judged(lenient, rated, case("compared", "Hello.", POLITE, pass_rate="baseline"))
    project.check(content, "--as-baseline", report="base.json")
    outcome = project.check(None, "--baseline", "base.json")
    assert outcome.verdicts == {"rated": "errored", "compared": "errored"} and outcome.code
    assert "cannot be trusted" in outcome.output and asked("Hello.") == 0


def test_outage_during_the_examples_is_no_finding(project, judged):
    answers = [(503, {"error": "busy"}, {"Retry-After": "0"})]
    content, asked = judged(lambda prompt: answers.pop() if answers else fair(prompt), case("a", "Hello.", POLITE))
    assert project.check(content).code == 0 and asked("Good day.") == 2


@pytest.mark.parametrize("rate", [1, "baseline"])
def test_reused_answers_need_no_examples_until_those_change(project, judged, serve, rate):
    target = {"chat": "m", "base_url": serve(lambda request: completion("Hello.")).url}
    content, asked = judged(fair, case("a", "Hi.", POLITE), target=target, reuse=True, pass_rate=rate)
    assert project.check(content, "--as-baseline", report="base.json").code == 0
    before = asked("criteria")
    assert project.check(None, "--baseline", "base.json").code == 0 and asked("criteria") == before
    content["cases"] = [case("a", "Hi.", POLITE | {"examples": {"fail": ["Whatever."]}})]
    assert project.check(content, "--baseline", "base.json").verdicts == {"a": "errored"}


def test_judge_sees_the_sources_beside_the_reply():
    def judge(prompt):
        return {"score": int("Open at 9." in prompt and 'agent: "At 9."' in prompt), "reason": "as read"}

    check = {"judge": "Is faithful.", "sources": "metadata.documents"}
    assert evaluate(lambda text: {"reply": "At 9.", "documents": ["Open at 9."]}, "When?", [check], judge=judge).passed
    [result] = evaluate(lambda text: "At 9.", "When?", [check], judge=lenient).checks
    assert result.error and 'nothing at "metadata.documents"' in result.message
    with pytest.raises(ValueError, match="needs state="):
        evaluate(str, "x", [check | {"sources": "state"}], judge=lenient)


def test_reference_and_examples_may_be_structured():
    def judge(prompt):
        return {"score": int(prompt.count("billing") == 2), "reason": "as read"}

    right, wrong = {"route": "billing"}, {"route": "sales"}
    check = {"judge": "Routes alike.", "reference": right, "examples": {"pass": [right], "fail": [wrong]}}
    assert [evaluate(lambda text, said=said: said, "x", [check], judge=judge).verdict for said in (right, wrong)] == [
        "passed",
        "failed",
    ]
