import json
from pathlib import Path

import pytest
from formats.views import read
from support.reading import body

SAMPLES = [path for path in sorted(Path(__file__).with_name("samples").glob("*/*")) if ".expected" not in path.name]
QUESTION = "Refund order 123"


def sample_id(path):
    return f"{path.parent.name}/{path.stem}"


def expected_of(path):
    return json.loads(path.with_suffix(".expected.json").read_bytes())


def calls_of(run):
    keys = "name", "arguments", "id", "result", "error", "pending"
    return [{key: getattr(call, key) for key in keys} | {"step": call.step or None} for call in run.tool_calls]


@pytest.mark.parametrize("path", SAMPLES, ids=sample_id)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_sample(path, newline):
    expected = expected_of(path)
    run = read(body(path.read_text(encoding="utf-8").replace("\n", newline)), QUESTION)
    assert (run.reply, run.status, calls_of(run)) == (expected["reply"], expected["status"], expected["tool_calls"])
    assert [[e.role, e.text if e.call is None else e.call] for e in run.transcript] == expected["transcript"]
    assert sorted({gap.kind for gap in run.gaps}) == expected["gaps"]
    assert expected["calls_complete"] in (None, run.calls_complete)
    if usage := expected["usage"]:
        assert (run.usage.input_tokens, run.usage.output_tokens) == (usage["input_tokens"], usage["output_tokens"])
