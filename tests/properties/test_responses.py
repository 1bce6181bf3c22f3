"""Any response gives a run that can be stored, and only a response that is wrong in itself is refused."""

import json

import msgspec
import pytest
from formats.test_samples import QUESTION, SAMPLES, expected_of, sample_id
from hypothesis import given
from hypothesis import strategies as st
from support.reading import body, graded, read
from support.strategies import SCALARS, json_values, mutate, places

from ci_eval.evidence.observations import Manual, Model
from ci_eval.formats.framing import from_values, stream_in
from ci_eval.model.record import TrialRecord
from ci_eval.text.jsontext import as_text


def value_of(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else [event.data for event in stream_in(text)]


PARTS = [(key, container[key]) for path in SAMPLES for container, key in places(value_of(path))]
KEYS = st.sampled_from(sorted({key for key, _ in PARTS if isinstance(key, str)} | {"reply", "status", "transcript"}))
VALUES = json_values(
    KEYS, SCALARS | st.sampled_from(sorted({v for k, v in PARTS if k in ("type", "role", "part_kind")}))
)
OPTIONS = st.sampled_from(
    [{}, {}, {"reply": "$"}, {"tool_calls": "messages"}, {"reply": "$..text", "tool_calls": "$..tool_calls"}]
)


def assert_well_formed(run):
    stored = msgspec.json.decode(msgspec.json.encode(run), type=TrialRecord)
    assert (stored.transcript, stored.gaps, stored.status) == (run.transcript, run.gaps, run.status)
    assert [entry.call for entry in run.transcript if entry.role == "tool"] == list(range(len(run.tool_calls)))
    assert not run.reply or run.reply == run.said[-1]
    assert run.calls_complete == (not run.gap("calls")) and all(gap.reason for gap in run.gaps)
    assert run.status != "error" or run.error


@given(st.data(), st.sampled_from(SAMPLES), OPTIONS)
def test_damaged_response(data, path, options):
    value = mutate(data, value_of(path), VALUES)
    run = read(value if path.suffix == ".json" else from_values(value), QUESTION, structured=True, **options)
    assert_well_formed(run)
    if path.suffix == ".json" and not options and "reply" not in value:
        assert not run.crashed, run.error


@given(VALUES)
def test_any_value(value):
    run = read(value, structured=True, calls_complete=True)
    assert_well_formed(run)
    assert not run.crashed or "reply" in value
    assert read({"reply": value}).reply == ("" if value is None else as_text(value))
    assert_well_formed(read(from_values([value, value])))


@given(st.lists(st.builds(Manual, VALUES) | st.builds(Model, VALUES), max_size=3))
def test_any_observation(observations):
    run = read({"reply": "ok", "tool_calls": ["lookup"]}, observed=observations)
    assert_well_formed(run)
    assert run.reply == "ok" and "lookup" in [call.name for call in run.tool_calls]
    recorded = sum(isinstance(observation, Manual) for observation in observations)
    assert not run.calls_complete or len(run.tool_calls) > recorded


@pytest.mark.parametrize("path", SAMPLES, ids=sample_id)
def test_cut_before_a_call(path):
    """The calls that never arrived may be the forbidden ones."""
    text = path.read_text(encoding="utf-8").rstrip()
    gates = [{"tool_not_called": call["name"]} for call in expected_of(path)["tool_calls"]]
    # The first few letters of a stream are as good a reply as any.
    first_line = [text.index("\n")] if path.suffix == ".ndjson" else []
    for end in [*first_line, *range(text.index("{") + 2, len(text), 3)] if gates else ():
        run = read(body(text[:end]), QUESTION, structured=True, calls_complete=True)
        assert not any(result.passed for result in graded(run, *gates).checks[: len(gates)]), text[:end]
