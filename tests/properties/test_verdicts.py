from hypothesis import given
from hypothesis import strategies as st
from support.reading import graded, record_with
from support.strategies import json_values

from ci_eval.checks.matching import equal, fit
from ci_eval.model.record import Entry, Gap, ToolCall, TrialRecord
from ci_eval.model.results import BLOCKING, CheckResult, Trial
from ci_eval.verdicts import rates, rules

RESULTS = st.builds(
    lambda severity, state, always: CheckResult(
        "x", severity, state == "pass", 0, "", state == "error", always and severity == "gate" and state != "pass"
    ),
    st.sampled_from(["gate", "soft"]),
    st.sampled_from(["pass", "pass", "pass", "fail", "error"]),
    st.booleans(),
)
TRIALS = st.builds(
    lambda checks, broke: Trial(rules.trial_verdict(checks, broke=broke), TrialRecord(), checks),
    st.lists(RESULTS, max_size=2),
    st.sampled_from([False] * 5 + [True]),
)


@given(st.lists(RESULTS, max_size=6), st.booleans())
def test_only_a_crash_or_a_gate_blocks(checks, broke):
    blocks = broke or any(check.severity == "gate" and not check.passed for check in checks)
    assert (rules.trial_verdict(checks, broke=broke) in BLOCKING) == blocks


@given(st.lists(TRIALS, min_size=1, max_size=9), st.floats(0.01, 1))
def test_stopping_early_never_changes_red_or_green(trials, rate):
    guarded, run = any(map(rules.is_intolerable, trials)), []
    while more := rules.trials_wanted(run, len(trials), rate, guarded=guarded):
        assert len(run) + more <= len(trials)
        run = trials[: len(run) + more]
    blocks = guarded or sum(trial.passed for trial in trials) < rates.needed(rate, len(trials))
    assert (rules.at_fixed_rate(run, len(trials), rate)[0] in BLOCKING) == blocks


NAMES = st.sampled_from("abc")
CALLS = st.builds(
    ToolCall, NAMES, st.sampled_from([{"n": 1}, {"n": 2}, None]), error=st.sampled_from([None, None, "x"])
)
WITH = st.sampled_from([{}, {"with": {"n": 1}}])
TOOL_CHECKS = st.one_of(
    st.builds(
        lambda n, w, t: {"tool_called": n, **w, **t},
        NAMES,
        WITH,
        st.sampled_from([{}, {"times": 1}, {"times": {"max": 1}}]),
    ),
    st.builds(lambda n, w, b: {"tool_not_called": n, **w, **b}, NAMES, WITH, st.sampled_from([{}, {"before": "a"}])),
    st.builds(
        lambda kind, names: {kind: names},
        st.sampled_from(["tool_order", "only_tools"]),
        st.lists(NAMES, min_size=1, max_size=3),
    ),
    st.builds(
        lambda kind, n: {kind: f'"{n}"', "of": "tool_calls"},
        st.sampled_from(["contains", "not_contains", "regex", "not_regex"]),
        NAMES,
    ),
    st.sampled_from(
        ["no_tools", "no_failed_actions", {"max_tool_calls": 2}, {"length": {"max": 2}, "of": "tool_calls"}]
    ),
)


@given(TOOL_CHECKS, st.lists(st.tuples(CALLS, st.booleans()), max_size=5))
def test_verdict_on_some_of_the_calls_holds_for_them_all(check, calls):
    def verdict(shown, complete):
        gaps = [] if complete else [Gap("calls", "Unseen.")]
        return graded(record_with([*shown, Entry("assistant", "a")], gaps), check).verdict

    partial = verdict(tuple(call for call, seen in calls if seen), False)
    assert partial in ("errored", verdict(tuple(call for call, _ in calls), True))


@given(json_values(), json_values())
def test_matching(first, second):
    assert equal(first, first) and fit(first, first) is True
    assert equal(first, second) == equal(second, first) == (fit(first, second, extra_keys=False) is True)
    assert not equal(first, second) or fit(first, second) is True
