"""An input that is text and a picture."""

import json

import pytest
from support.project import case, manifest
from support.server import completion
from worker import history_agents

from ci_eval import evaluate

PICTURE = "iVBORw0K" * 1000
PARTS = [
    {"type": "text", "text": "Total?"},
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}},
]


@pytest.mark.parametrize("build", [history_agents.langgraph, history_agents.pydantic_ai, history_agents.openai_agents])
def test_a_framework_gets_parts(build):
    result = evaluate(build(), PARTS, [{"exact": "system:Be brief.|user:Total?<picture>"}])
    assert result.passed, result.run.reply
    assert [entry.text for entry in result.run.transcript if entry.role == "user"] == ["Total?"]


def test_a_model_gets_parts_and_a_judge_gets_a_note(project, serve):
    model, judge = (serve(lambda request: completion('{"reason": "Fine.", "score": 1}')) for _ in range(2))
    other = [{"type": "order", "text": "Two teas"}]
    checks = {"judge": "Gives a total."}, {"judge": "Gives a total.", "of": "reply"}
    cases = case("passed/parts", PARTS, *checks), case("passed/json", other, "succeeded")
    target, judged_by = ({"chat": "m", "base_url": server.url} for server in (model, judge))
    project.check(manifest(*cases, target=target, judge=judged_by, concurrency=1)).assert_ids_are_verdicts()
    assert [request.json["messages"][0]["content"] for request in model.requests] == [PARTS, json.dumps(other)]
    prompts = [request.json["messages"][0]["content"] for request in judge.requests]
    assert len(prompts) == 2 and all("(6000 bytes" in prompt and "iVBOR" not in prompt for prompt in prompts)
