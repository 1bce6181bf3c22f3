"""No response gives a traceback, and cutting one short never turns a failed tool gate into a pass."""

import json
from contextlib import suppress

import msgspec
import pytest
from formats.test_samples import SAMPLES
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import SCALARS, json_values, mutate, places

from ci_eval.capture.observed import add_observed
from ci_eval.checks import CHECK
from ci_eval.errors import NoResponse
from ci_eval.formats.events import Stream, from_values, server_sent
from ci_eval.formats.reading import Reading
from ci_eval.manifest.suite import Case
from ci_eval.model.run import Run
from ci_eval.syntax.options import read_record
from ci_eval.trial.grading import grade

SENT = ["Refund order 123"]


def value_of(path):
    text = path.read_text(encoding="utf-8")
    return [event.data for event in server_sent(text)] if path.suffix == ".sse" else json.loads(text)


PARTS = [(key, container[key]) for path in SAMPLES for container, key in places(value_of(path))]
KEYS = st.sampled_from(sorted({key for key, _ in PARTS if isinstance(key, str)} | {"reply", "status"}))
VALUES = json_values(
    KEYS, SCALARS | st.sampled_from(sorted({v for k, v in PARTS if k in ("type", "role", "part_kind")}))
)
OPTIONS = st.sampled_from(
    [{}, {}, {"reply": "$"}, {"tool_calls": "messages"}, {"reply": "$..text", "tool_calls": "$..tool_calls"}]
)


def assert_well_formed(run):
    assert msgspec.json.decode(msgspec.json.encode(run), type=Run).status == run.status


@given(st.data(), st.sampled_from(SAMPLES), OPTIONS)
def test_damaged_response(data, path, options):
    value = mutate(data, value_of(path), VALUES)
    with suppress(NoResponse):
        assert_well_formed(
            read_record(Reading, options).read(from_values(value) if path.suffix == ".sse" else value, SENT)
        )


@given(VALUES, st.booleans())
def test_any_value(value, streamed):
    with suppress(NoResponse):
        assert_well_formed(Reading().read(Stream(from_values([value, value])) if streamed else value, SENT))


@given(st.lists(st.fixed_dictionaries({"kind": st.sampled_from(["manual", "model"]), "value": VALUES}), max_size=3))
def test_any_observation(observations):
    run = Run()
    add_observed(run, observations)
    assert_well_formed(run)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.parametrize("labelled", [True, False], ids=["labelled", "unlabelled"])
def test_cut_at_any_character(path, labelled):
    text = path.read_text(encoding="utf-8").rstrip()
    media_type = ("text/event-stream" if path.suffix == ".sse" else "application/json") if labelled else ""
    # Vouched for, which is when a lost call would do the harm.
    reading = read_record(Reading, {"calls_complete": True})
    reading.structured = not labelled

    def read(body):
        return reading.finish(reading.read(reading.decode(body, media_type), SENT))

    gates = [CHECK.read({"tool_not_called": call.name}) for call in read(text).tool_calls]
    # With no label, the first few letters of a stream are as good a reply as any.
    for end in range(0 if labelled else text.index("{") + 1, len(text)) if gates else ():
        with suppress(NoResponse):
            run = read(text[:end])
            assert not any(grade(Case(inputs=SENT, checks=[gate]), run, None).passed for gate in gates), text[:end]
