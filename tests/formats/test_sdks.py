"""The vendors' own SDKs against a loopback server: the objects that they return are read correctly."""

from pathlib import Path

import anthropic
import openai
import pytest
from formats.test_samples import calls_of, expected_of
from google import genai
from support.server import sse

from ci_eval import evaluate

SAMPLES = Path(__file__).with_name("samples")
QUESTION = "Refund order 123"
MESSAGES = [{"role": "user", "content": QUESTION}]


def ask_openai_chat(url, stream):
    return openai.OpenAI(base_url=url, api_key="none").chat.completions.create(
        model="m", messages=MESSAGES, stream=stream
    )


def ask_openai_responses(url, stream):
    return openai.OpenAI(base_url=url, api_key="none").responses.create(model="m", input=QUESTION, stream=stream)


def ask_anthropic(url, stream):
    client = anthropic.AsyncAnthropic(base_url=url, api_key="none")
    return client.messages.create(model="m", max_tokens=9, messages=MESSAGES, stream=stream)


def ask_gemini(url, stream, **config):
    with genai.Client(api_key="none", http_options={"base_url": url}) as client:
        ask = client.models.generate_content_stream if stream else client.models.generate_content
        response = ask(model="m", contents=QUESTION, config=config or None)
        return iter(list(response)) if stream else response


ASK = {
    "openai-chat": ask_openai_chat,
    "openai-responses": ask_openai_responses,
    "anthropic": ask_anthropic,
    "gemini": ask_gemini,
}
RESPONSES = [
    path
    for folder in ASK
    for path in sorted((SAMPLES / folder).iterdir())
    if ".expected" not in path.name and not path.name.startswith(("messages", "sdk"))
]


@pytest.mark.parametrize("path", RESPONSES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_sdk_object(serve, path):
    stream = path.suffix == ".sse"
    server = serve(lambda request: (200, path.read_bytes(), {"Content-Type": "text/event-stream"} if stream else {}))
    expected = expected_of(path)
    run = evaluate(lambda text: ASK[path.parent.name](server.url, stream), QUESTION, ["succeeded"]).run
    assert (run.reply, run.status, calls_of(run)) == (expected["reply"], expected["status"], expected["tool_calls"])
    assert not run.crashed, run.error
    assert not run.calls_complete
    assert not expected["usage"] or run.usage.total == sum(expected["usage"].values())


def test_anthropic_accumulator_hides_a_cut_stream(serve):
    body = (SAMPLES / "anthropic/stream_cut_off.sse").read_bytes()
    server = serve(lambda request: (200, body, {"Content-Type": "text/event-stream"}))

    def agent(text):
        client = anthropic.Anthropic(base_url=server.url, api_key="none")
        with client.messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
            return stream.get_final_message()

    assert evaluate(agent, QUESTION, [{"contains": "look"}]).verdict == "errored"


@pytest.mark.parametrize("stream", [False, True])
def test_gemini_runs_the_tools_itself(serve, stream):
    def model(request):
        first = len(request.json["contents"]) == 1
        part = {"functionCall": {"name": "issue_refund", "args": {"order": "1"}}} if first else {"text": "Done"}
        answer = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        return sse(answer) if stream else answer

    def issue_refund(order: str) -> str:
        return "refunded"

    url = serve(model).url
    result = evaluate(
        lambda text: ask_gemini(url, stream, tools=[issue_refund]), QUESTION, [{"tool_not_called": "issue_refund"}]
    )
    assert (result.verdict, result.run.reply) == ("failed", "Done")
    assert [(call.name, call.result) for call in result.run.tool_calls] == [("issue_refund", "refunded")]
