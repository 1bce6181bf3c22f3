import json
from pathlib import Path

import pytest
from support.reading import body, read

SAMPLES = [path for path in sorted(Path(__file__).with_name("samples").glob("*/*")) if ".expected" not in path.name]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_sample(path, newline):
    expected = json.loads(path.with_suffix(".expected.json").read_bytes())
    run = read(body(path.read_text(encoding="utf-8").replace("\n", newline)), "Refund order 123")
    calls = [
        {"name": call.name, "arguments": call.arguments, "failed": call.error is not None} for call in run.tool_calls
    ]
    assert (run.reply, run.status, calls) == (expected["reply"], expected["status"], expected["tool_calls"])
    assert expected["calls_complete"] in (None, run.calls_complete)
    if usage := expected["usage"]:
        assert (run.usage.input_tokens, run.usage.output_tokens) == (usage["input_tokens"], usage["output_tokens"])
