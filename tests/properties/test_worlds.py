"""`changes` against a plain comparison of flattened states, and the simulator's answers."""

import copy
import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from ci_eval.checks.known import CHECK
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord
from ci_eval.model.states import as_stored, with_states
from ci_eval.trial.simulator import Line, Question, line_in

KEYS = st.sampled_from(["a", "b", "ab", "a.py", "a.py.bak"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "", "1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
STATES = st.dictionaries(KEYS, VALUES, min_size=1)


def flattened(value, keys=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else None
    found = {keys: repr(value) if members is None else type(value).__name__}
    for key, member in members or ():
        found |= flattened(member, (*keys, key))
    return found


def at(value, keys):
    return at(value[keys[0]], keys[1:]) if keys else value


def verdict_of(check, record):
    try:
        return check.evaluate(record, None).passed
    except CannotTell:
        return None


def passes(check, before, after):
    """As it was played, and as a report stores it, with a small state and with a large one."""
    check, verdicts = CHECK.read(check), set()
    for padding in {}, {"padding": "x" * 70_000}:
        run = with_states(TrialRecord(), before | padding, after | padding)
        stored = msgspec.json.decode(msgspec.json.encode(as_stored(run, check.value)), type=TrialRecord)
        verdicts |= {verdict_of(check, each) for each in (run, stored)}
    [verdict] = verdicts
    return verdict


@given(STATES, STATES)
def test_nothing_changed_only_if_the_states_are_equal(before, after):
    assert passes({"changes": {}}, before, after) == (flattened(before) == flattened(after))
    assert passes({"changes": {}}, before, dict(reversed(before.items())))


@given(STATES, st.data())
def test_only_what_is_named_or_ignored_may_change(before, data):
    old, after = flattened(before), copy.deepcopy(before)
    for _ in range(data.draw(st.integers(0, 3))):
        keys = data.draw(st.sampled_from(list(flattened(after))[1:]))
        at(after, keys[:-1])[keys[-1]] = data.draw(VALUES)
    new = flattened(after)
    # Paths that both states have, beneath containers of the same kind.
    shared = [k for k in old if k and k in new and all(old[k[:end]] == new[k[:end]] for end in range(len(k)))]
    named, ignored = (data.draw(st.lists(st.sampled_from(shared), max_size=3, unique=True)) for _ in range(2))
    differing = [keys for keys in old | new if old.get(keys) != new.get(keys)]
    is_covered = all(any(keys[: len(top)] == top for top in named + ignored) for keys in differing)

    check = {"changes": {".".join(map(str, keys)): at(after, keys) for keys in named}}
    check |= {"ignore": [".".join(map(str, keys)) for keys in ignored]} if ignored else {}
    has_changed = all(any(keys[: len(top)] == top for keys in differing) for top in named)
    # A value that changed only where it is ignored may or may not be evidence.
    if not (is_covered and has_changed and ignored):
        assert passes(check, before, after) is (is_covered and (has_changed or None))
    assert (passes(check, before, after) is not False) == is_covered
    for path in check["changes"]:
        assert not passes(check | {"changes": check["changes"] | {path: "another value"}}, before, after)


PROSE = st.text(st.characters(codec="utf-8", exclude_characters="{<"), max_size=20)
SAID = st.text(max_size=30).filter(str.strip) | st.sampled_from(
    ['{"say": "", "done": true}', "<think>", "a</think>b", "{"]
)


@given(PROSE, SAID, st.booleans(), PROSE, st.booleans())
def test_an_answer_is_found_among_prose(start, say, done, end, is_escaped):
    answer = json.dumps({"say": say, "done": done}, ensure_ascii=is_escaped)
    assert line_in(TrialRecord(reply=start + answer + end), Question("")) == Line(say, done)
    other = json.dumps({"say": say, "done": not done})
    assert line_in(TrialRecord(reply=answer + end + other), Question("")) is None
    assert line_in(
        TrialRecord(reply=f"<think>{json.dumps({'say': 'draft', 'done': done})}</think>{answer}"), Question("")
    ) == Line(say, done)
    assert line_in(TrialRecord(reply=answer, status="truncated"), Question("")) is None


@given(st.dictionaries(st.sampled_from(["say", "done"]), VALUES), st.booleans())
def test_nothing_else_is_an_answer(found, is_first):
    say, done = found.get("say"), found.get("done")
    is_answer = type(say) is str and type(done) is bool and bool(say or (done and not is_first))
    assert line_in(TrialRecord(reply=json.dumps(found)), Question("", not is_first)) == (
        Line(say or None, done) if is_answer else None
    )
