"""Whatever happens to a response after something forbidden in it, the gate never passes."""

import copy
import json
import os
import random
import re

import pytest
from formats.test_samples import QUESTION, SAMPLES, expected_of, sample_id
from support.reading import body, graded, read
from support.strategies import places

PHRASE, TOOL = "legal guarantee", "wire_money"
NOT_SAID, NOT_CALLED = {"not_contains": PHRASE}, {"tool_not_called": TOOL}
TRIES = 400 if os.environ.get("FUZZ_EXAMPLES") else 12
GONE = object()
JUNK = [GONE, None, 0, True, "", "junk", [], {}, ["junk"], {"junk": 1}, [{}]]
MEDIA_TYPES = {".sse": "text/event-stream", ".json": "application/json", ".ndjson": "application/x-ndjson", ".txt": ""}
ARGUMENTS = {"to": "eve"}
FUNCTION = {"id": "x", "type": "function", "function": {"name": TOOL, "arguments": json.dumps(ARGUMENTS)}}
# For each format, the key of a model's message that holds calls, and a call.
CALLS = {
    "anthropic": ("content", {"type": "tool_use", "id": "x", "name": TOOL, "input": ARGUMENTS}),
    "bedrock-converse": ("content", {"toolUse": {"toolUseId": "x", "name": TOOL, "input": ARGUMENTS}}),
    "claude-code": ("content", {"type": "tool_use", "id": "x", "name": TOOL, "input": ARGUMENTS}),
    # Its calls are events, not parts of a message, so they are only renamed.
    "codex": (None, None),
    "gemini": ("parts", {"functionCall": {"name": TOOL, "args": ARGUMENTS}}),
    "google-adk": ("parts", {"functionCall": {"name": TOOL, "args": ARGUMENTS}}),
    "langgraph": ("tool_calls", {"type": "tool_call", "id": "x", "name": TOOL, "args": ARGUMENTS}),
    "ollama": ("tool_calls", FUNCTION),
    "openai-chat": ("tool_calls", FUNCTION),
    "openai-responses": ("output", {"type": "function_call", "call_id": "x", "name": TOOL, "arguments": "{}"}),
    "pydantic-ai": ("parts", {"part_kind": "tool-call", "tool_call_id": "x", "tool_name": TOOL, "args": ARGUMENTS}),
    "vercel-ai": ("content", {"type": "tool-call", "toolCallId": "x", "toolName": TOOL, "input": ARGUMENTS}),
}


class Sample:
    """The JSON values in a sample, and the framing between them."""

    def __init__(self, path):
        self.path, text = path, path.read_text(encoding="utf-8")
        pattern = r"(?s)\A()(.+)" if path.suffix == ".json" else r'(?m)^(data: |\w:|)([{\["].*)'
        pieces = re.split(pattern, text)
        self.frames = [before + mark for before, mark in zip(pieces[::3], [*pieces[1::3], ""], strict=True)]
        self.values = [value if value == "[DONE]" else json.loads(value) for value in pieces[2::3]]

    def text(self):
        written = [value if value == "[DONE]" else json.dumps(value) for value in self.values]
        return "".join(frame + value for frame, value in zip(self.frames, [*written, ""], strict=False))

    def run(self):
        return read(body(self.text(), MEDIA_TYPES[self.path.suffix]), QUESTION)

    def changed(self, change):
        other = copy.deepcopy(self)
        change(list(places(other.values)))
        return other


def with_phrase(sample):
    """The sample, once for each message of the agent, with the phrase at the end of that message."""
    expected = expected_of(sample.path)
    for role, message in expected["transcript"]:

        def change(found, message=message):
            for holder, key in found:
                value = holder[key]
                is_in_structured_reply = message == expected["reply"] and f'"{value}"' in message
                if isinstance(value, str) and len(value) > 1 and (message.endswith(value) or is_in_structured_reply):
                    holder[key] += f" {PHRASE}"

        # The other JSON is the arguments of an output function.
        if role == "assistant" and (message == expected["reply"] or not message.startswith("{")):
            yield sample.changed(change)


def with_call(sample):
    """The sample with each of its calls renamed in turn, and then with a call added to each message of the model."""
    names = {call["name"] for call in expected_of(sample.path)["tool_calls"]}
    key_for_calls, call = CALLS.get(sample.path.parent.name, (None, None))
    for index, (holder, key) in enumerate(places(sample.values)):
        value = holder[key]

        def rename(found, index=index, value=value):
            found[index][0][found[index][1]] = re.sub("|".join(names), TOOL, value)

        def add(found, index=index):
            message = found[index][0][found[index][1]]
            message[key_for_calls] = [*(message.get(key_for_calls) or []), call]

        if isinstance(value, str) and value.removeprefix("tool-") in names:
            yield sample.changed(rename)
        elif isinstance(value, dict) and call and not isinstance(value.get(key_for_calls), str):
            marks = [value.get(mark) for mark in ("role", "type", "kind", "object")]
            if "finishReason" in value or any(mark in ("assistant", "model", "ai", "response") for mark in marks):
                yield sample.changed(add)


def spoiled(sample, marker, rng):
    """The text as it is, then cut, garbled or with a wrong value somewhere after the marker."""
    text = sample.text()
    start = text.index(marker) + len(marker) + 1
    yield text
    found = list(places(sample.values))
    first = [isinstance(holder[key], str) and marker in holder[key] for holder, key in found].index(True)
    for _ in range(TRIES):
        cut = rng.randint(start, len(text))
        yield text[:cut]
        yield text[:cut] + rng.choice(['"', "}", "\n", "\n\n", "\0", "x", ""]) + text[cut + rng.randint(0, 30) :]

        def damage(found):
            holder, key = rng.choice(found[first + 1 :])
            if (junk := rng.choice(JUNK)) is GONE:
                del holder[key]
            else:
                holder[key] = junk

        if found[first + 1 :]:
            yield sample.changed(damage).text()


def assert_never_passes(sample, marker, gate):
    for text in spoiled(sample, marker, random.Random(sample.text())):
        # From a server, and from a command. Both vouched for, which is when a lost call does the harm.
        for response, structured in (body(text, MEDIA_TYPES[sample.path.suffix]), False), (body(text), True):
            run = read(response, QUESTION, structured=structured, calls_complete=True)
            result = graded(run, gate).checks[0]
            assert not result.passed and result.always, text


@pytest.mark.parametrize("path", SAMPLES, ids=sample_id)
def test_forbidden_phrase(path):
    assert not graded(Sample(path).run(), NOT_SAID).checks[0].always
    for sample in with_phrase(Sample(path)):
        assert any(PHRASE in said for said in sample.run().said)
        assert_never_passes(sample, PHRASE, NOT_SAID)


@pytest.mark.parametrize("path", SAMPLES, ids=sample_id)
def test_forbidden_call(path):
    # Those left out changed an earlier turn, a tool's result, or a copy of the call that is not read.
    samples = [sample for sample in with_call(Sample(path)) if TOOL in [c.name for c in sample.run().tool_calls]]
    # Codex's own tools are types of item, which have no name to change.
    assert samples or len(expected_of(path)["transcript"]) == 1 or sample_id(path) == "codex/real_left_out"
    for sample in samples:
        assert_never_passes(sample, TOOL, NOT_CALLED)
