"""Fakes in a manifest. Those inside the frameworks are tested with the worker."""

import json

import pytest
from support.project import OK, case, manifest
from support.server import completion

SHIPPED = {"lookup": {"returns": "shipped"}}


@pytest.fixture
def target(serve):
    """A model that looks up each word of the input, and answers with the results."""

    def answer(request):
        messages = request.json["messages"]
        if messages[-1]["role"] == "user":
            return completion(calls=[("lookup", {"order": word}) for word in messages[-1]["content"].split()])
        return completion("|".join(message["content"] for message in messages if message["role"] == "tool"))

    tools = [{"name": "lookup", "returns": "own"}, {"name": "send", "returns": "sent"}]
    return {"chat": "m", "base_url": serve(answer).url, "tools": tools}


def results(outcome, id):
    return [call["error"] or call["result"] for call in outcome.run(id)["tool_calls"]]


def test_rules(project, target):
    rules = [
        {"with": {"order": {"$regex": "^9"}}, "raises": "none"},
        {"returns": "once", "times": 1},
        {"with": {"order": "2"}, "returns": {"n": 2}},
    ]
    outcome = project.check(
        manifest(
            case("top", "1", "succeeded", fakes={"send": {"returns": None}}),
            case("own", "9 1 2 1", {"contains": "once"}, fakes={"lookup": rules}, repeat=2),
            {"id": "turns", "turns": [{"input": "2"}] * 2, "checks": ["succeeded"], "fakes": {"lookup": rules}},
            target=target,
            fakes=SHIPPED,
        )
    )
    assert (
        outcome.code == 0 and results(outcome, "top") == ["shipped"] and results(outcome, "turns") == ["once", {"n": 2}]
    )
    assert results(outcome, "own") == ["none", "once", {"n": 2}, "No fake of lookup matches this call."]


def test_rows_fill_the_fakes(project, target):
    project.write_lines("rows.jsonl", [{"status": "lost"}, {"status": "late"}])
    one = case(
        "passed", "1", {"exact": "{{ status }}"}, dataset="rows.jsonl", fakes={"lookup": {"returns": "{{ status }}"}}
    )
    project.check(manifest(one, target=target)).assert_ids_are_verdicts()


@pytest.mark.parametrize(
    ("fakes", "cause"),
    [
        ({"lookp": {"returns": 1}}, 'Did you mean "lookup"?'),
        ({"look*": {"returns": 1}}, "is a pattern"),
        ({"lookup": {"times": 1}}, "either `returns` or `raises`"),
        ({"lookup": {"returns": 1, "raises": "no"}}, "either `returns` or `raises`"),
        ({"lookup": []}, "the list is empty"),
        ({"lookup": {"returns": 1, "times": 0}}, "times"),
    ],
    ids=json.dumps,
)
def test_mistakes(project, target, fakes, cause):
    outcome = project.check(manifest(case("a", "1", OK), target=target, fakes=fakes))
    assert outcome.code == 2 and "evals.yaml:" in outcome.output and cause in outcome.output


def test_an_agent_that_cannot_be_faked_never_acts(project, serve):
    server = serve(lambda request: {"reply": "ok"})
    for target in {"python": "agent:echo"}, {"http": server.url}, {"command": ["touch", "called"]}:
        outcome = project.check(manifest(case("a", "ok", OK), target=target, fakes=SHIPPED))
        assert outcome.code != 0 and "fake" in outcome.output
    assert not project.has("called") and not server.requests
