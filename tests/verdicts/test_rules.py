"""The rules on scripted trials. A script has a letter for each trial, and its last one repeats."""

import pytest

from ci_eval.model.record import TrialRecord
from ci_eval.model.results import Before, CheckResult, Trial
from ci_eval.verdicts import rates, rules
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.progress import CaseProgress, Rows
from ci_eval.verdicts.regression import Gate

P, W, F, E = "passed", "warned", "failed", "errored"


def missed(name="exact", severity="gate", **options):
    return CheckResult(name, severity, False, 0, "", **options)


CHECKS = {
    "p": [CheckResult("exact", "gate", True, 1, "")],
    "w": [missed(severity="soft"), CheckResult("exact", "gate", True, 1, "")],
    "f": [missed(), missed(error=True), missed(error=True), missed(severity="soft")],
    "e": [missed(error=True), missed(severity="soft")],
    # A crash, something forbidden, and a forbidding gate that cannot tell.
    "c": [],
    "x": [missed("no_tools", always=True)],
    "u": [missed("only_tools", always=True, error=True)],
}


def trial(letter):
    run = TrialRecord(status="error" if letter == "c" else "completed")
    return Trial(rules.trial_verdict(CHECKS[letter], broke=letter == "c"), run, CHECKS[letter])


class Scripted(CaseProgress, eq=False, gc=False, kw_only=True):
    script: str


def case(script, **options):
    return Scripted(script=script, **options)


def compared(script, passes=4, trials=4, **options):
    return case(script, pass_rate="baseline", before=Before("a", passes, trials, TrialRecord(), 0), **options)


def new(script, **options):
    return case(script, pass_rate="baseline", doubt="It is new", **options)


def play(cases, wanted):
    for one in cases:
        while (more := wanted(one)) > 0:
            for _ in range(more):
                one.trials.append(trial(one.script[min(len(one.trials), len(one.script) - 1)]))


def judged(cases, gate=None, **options):
    """Each case's verdict, number of trials and reason."""
    plan = Plan(gate, **options)
    plan.play(cases, play)
    return [(verdict, len(one.trials), why) for one, (verdict, why) in plan.rulings(cases, finished=True).items()]


def verdicts(cases, gate=None, **options):
    return [row[:2] for row in judged(cases, gate, **options)]


@pytest.mark.parametrize(
    ("rate", "total", "needed"), [(0.8, 5, 4), (0.81, 5, 5), (0.07, 100, 7), (1e-12, 5, 1), (1, 1, 1)]
)
def test_needed(rate, total, needed):
    assert rates.needed(rate, total) == needed


@pytest.mark.parametrize(
    ("script", "repeat", "rate", "expected"),
    [
        ("p", 1, 1, (P, 1, "Every check passed")),
        ("w", 1, 1, (W, 1, "1 soft check missed")),
        ("f", 1, 1, (F, 1, "1 gate failed")),
        ("e", 1, 1, (E, 1, "1 gate could not be evaluated")),
        ("c", 1, 1, (E, 1, "The trial ended in an error")),
        ("f", 1, "baseline", (F, 1, "1 gate failed")),
        ("pf", 2, "baseline", (F, 2, "Passed 1 of 2, and needs 2 of 2")),
        ("p", 5, 0.8, (P, 4, "Passed 4 of 4, and needs 4 of 5")),
        ("pwp", 5, 0.8, (W, 4, "1 soft check missed")),
        ("fp", 5, 0.8, (W, 5, "Passed 4 of 5, and needs 4 of 5")),
        ("cp", 5, 0.8, (W, 5, "Passed 4 of 5 (1 errored), and needs 4 of 5")),
        ("f", 5, 0.8, (F, 2, "Passed 0 of 2, and needs 4 of 5")),
        ("cf", 5, 0.8, (F, 2, "Passed 0 of 2 (1 errored), and needs 4 of 5")),
        ("ce", 5, 0.8, (E, 2, "All 2 trials errored")),
        ("c", 5, 1, (E, 1, "The trial ended in an error")),
        ("ppf", 5, 1, (F, 3, "Passed 2 of 3, and needs 5 of 5")),
    ],
)
def test_fixed_rate(script, repeat, rate, expected):
    assert judged([case(script, repeat=repeat, pass_rate=rate)]) == [expected]


@pytest.mark.parametrize(
    ("script", "rate", "verdict", "trials", "reason"),
    [
        ("p", 0.2, P, 5, "Passed 5 of 5"),
        ("ppppx", 0.2, F, 5, "The gate no_tools failed in 1 of 5 trials"),
        ("pup", 0.8, E, 2, "The gate only_tools could not be evaluated in 1 of 2 trials"),
        ("uxp", 0.8, F, 2, "The gate no_tools failed in 2 of 2 trials"),
        ("x", 1, F, 1, "The gate no_tools failed, and"),
    ],
)
def test_a_gate_that_must_always_hold(script, rate, verdict, trials, reason):
    [found] = judged([case(script, repeat=5, pass_rate=rate, is_guarded=True)])
    assert found[:2] == (verdict, trials) and found[2].startswith(reason)


def test_all_trials():
    assert verdicts([case(script, repeat=5, pass_rate=0.4) for script in "pf"], all_trials=True) == [(P, 5), (F, 5)]


def test_recording_a_baseline_tolerates_failures_but_not_everything():
    def recorded(*scripts):
        return verdicts([case(script, repeat=4, pass_rate="baseline") for script in scripts], records=True)

    assert recorded("p", "pf", "f", "c", "px") == [(P, 4), (W, 4), (W, 4), (E, 4), (F, 4)]
    assert recorded("f", "c") == [(F, 4), (E, 4)]


@pytest.mark.parametrize(
    ("one", "suite", "expected"),
    [
        (lambda: compared("p"), 1, (P, 1, "Passed 4 of 4 on the base branch, 1 of 1 here")),
        (lambda: compared("f"), 1, (F, 4, "Passed 4 of 4 on the base branch, 0 of 4 here")),
        (lambda: compared("f"), 50, (F, 12, "0 of 12 here")),
        (lambda: compared("f"), 5000, (F, 41, "0 of 41 here")),
        (lambda: compared("f" * 11 + "p"), 50, (F, 12, "1 of 12 here, in a suite that got worse")),
        (lambda: compared("fp"), 50, (W, 3, "2 of 3 here, which noise explains")),
        (lambda: compared("f", 0), 1, (W, 1, "0 of 1 here, so it is no worse")),
        (lambda: compared("pf", 2, repeat=2), 1, (W, 2, "1 of 2 here, so it is no worse")),
        (lambda: compared("c"), 50, (E, 4, "All 4 trials errored")),
        (lambda: compared("fx"), 50, (F, 2, "must hold every time")),
        (lambda: new("p"), 1, (P, 1, "It is new, so it must pass once in 4 trials: passed 1 of 1")),
        (lambda: new("fffp"), 1, (W, 4, "passed 1 of 4")),
        (lambda: new("ffffp"), 1, (F, 4, "passed 0 of 4")),
    ],
)
def test_one_case_against_the_baseline(one, suite, expected):
    verdict, trials, reason = judged([one(), compared("p")], Gate(suite))[0]
    assert (verdict, trials) == expected[:2] and reason.endswith(expected[2])


def flaky(count, script="fp"):
    return [compared(script) for _ in range(count)]


def test_a_drop_across_the_suite_fails_the_cases_that_fell():
    gate, cases = Gate(12), [*flaky(10), compared("p"), compared("f", 0)]
    assert verdicts(cases, gate) == [(F, 2)] * 10 + [(P, 1), (W, 1)]
    assert (gate.dropped, gate.rounds) == (True, 1)
    assert [gate.fails_by_statistics(one) for one in cases[9:]] == [True, False, False]


def test_shards_share_the_budget():
    # Four cases in which the one failure of five came last have the chance 1 / 5 ** 4, which the mid-p halves.
    gates = Gate(4), Gate(4, shards=4)
    for gate in gates:
        judged(flaky(4), gate)
    assert [gate.dropped and gate.rounds == 1 for gate in gates] == [True, False]


def test_a_case_that_blocks_gets_no_other_blamed():
    gate, cases = Gate(50), [*flaky(2, "f"), *flaky(2, "x"), compared("p")]
    assert verdicts(cases, gate) == [(F, 12), (F, 12), (F, 1), (F, 1), (P, 1)]
    assert gate.dropped is False and [gate.fails_by_statistics(one) for one in cases[1:3]] == [True, False]


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        (["f"], [(F, 40)]),
        (["f", "f"], [(F, 20), (F, 20)]),
        (["f", "ffp"], [(W, 3), (W, 3)]),
        (["f", "x"], [(F, 1), (F, 1)]),
    ],
)
def test_a_run_needs_one_pass(scripts, expected):
    assert verdicts([compared(script, 0) for script in scripts], Gate(2)) == expected


def test_a_pass_at_a_fixed_rate_is_that_one_pass():
    assert verdicts([compared("f", 0), case("p")], Gate(1)) == [(W, 1), (P, 1)]


def test_a_lost_cause_is_not_confirmed_further():
    found = judged([*flaky(7, "f"), compared("p")], Gate(50))
    assert [row[:2] for row in found] == [(F, 12)] * 5 + [(F, 1)] * 2 + [(P, 1)]
    assert "Not confirmed" in found[5][2]
    assert verdicts([*(case("f") for _ in range(5)), compared("fp")], Gate(50))[5] == (F, 1)
    assert verdicts([*(case("f") for _ in range(4)), compared("fp")], Gate(50))[4][0] == W


def test_a_run_that_stopped_gives_no_verdict_that_could_have_changed():
    rows = Rows(0.5, 2)
    cases = [case("p", repeat=2), case("x", repeat=2), case("f", rows=rows), case("p", rows=rows), case("p")]
    play(cases[:4], lambda one: 1 - len(one.trials))
    assert [verdict for verdict, _ in Plan(None).rulings(cases, finished=False).values()] == ["skipped", F, F, P]


@pytest.mark.parametrize(
    ("scripts", "rate", "expected"),
    [
        ("ppfc", 0.5, [P, P, W, W]),
        ("ppfc", 0.75, [P, P, F, E]),
        ("ppxu", 0.5, [P, P, F, E]),
        ("pffffff", 0.1, [P, *[W] * 6]),
    ],
)
def test_share_of_rows(scripts, rate, expected):
    rows = Rows(rate, len(scripts))
    found = judged([*(case(script, rows=rows) for script in scripts), case("p")])
    assert [row[0] for row in found] == [*expected, P]


def test_rows_that_may_be_excused_are_no_lost_cause():
    def last(script):
        rows = Rows(0.1, 6)
        return verdicts([*(case(s, rows=rows) for s in "p" + script * 5), case("ffp", repeat=5, pass_rate=0.4)])[-1]

    assert (last("f"), last("x")) == ((W, 4), (F, 2))


@pytest.mark.parametrize(
    ("one", "rate", "expected"),
    [
        (lambda rows: compared("f", rows=rows), 0.5, (F, 4)),
        (lambda rows: compared("c", 1, rows=rows), 0.5, (E, 4)),
        (lambda rows: compared("c", 0, rows=rows), 0.5, (W, 4)),
        (lambda rows: compared("f", 0, rows=rows), 0.5, (W, 1)),
        (lambda rows: compared("f", 0, rows=rows), 1, (F, 1)),
        (lambda rows: compared("fffp", 1, rows=rows), 1, (W, 4)),
        (lambda rows: new("f", rows=rows), 0.5, (W, 4)),
    ],
)
def test_share_of_rows_against_the_baseline(one, rate, expected):
    rows = Rows(rate, 2)
    assert verdicts([one(rows), compared("p", rows=rows)], Gate(1))[0] == expected


def test_a_row_with_a_fixed_rate_may_be_excused_though_it_passed_before():
    rows, before = Rows(0.5, 2), Before("a", 4, 4, TrialRecord(), 0)
    assert verdicts([case(script, rows=rows, before=before) for script in "fp"]) == [(W, 1), (P, 1)]


@pytest.mark.parametrize(
    ("options", "plan"), [({"pass_rate": "baseline"}, {"records": True}), ({}, {"all_trials": True})]
)
def test_trials_that_are_due_are_played_in_a_lost_cause(options, plan):
    cases = [*(case("f") for _ in range(5)), case("f", repeat=4, **options)]
    play(cases, lambda one: 3 - len(one.trials) if one.repeat > 1 else 0)
    assert verdicts(cases, **plan)[-1][1] == 4


def test_cases_that_block_add_up_to_a_lost_cause():
    cases = [*(case("f") for _ in range(3)), *flaky(2, "f"), *flaky(4)]
    assert verdicts(cases, Gate(50))[-1] == (F, 1)


def test_a_drop_spares_a_case_that_did_as_well_as_before():
    assert verdicts([*flaky(10), compared("pf", 2, repeat=2)], Gate(11))[-1] == (W, 2)
    assert verdicts([*flaky(10), compared("pf", 3, repeat=2)], Gate(11))[-1] == (F, 2)


def test_rows_that_are_excused_do_not_make_a_lost_cause():
    rows = Rows(0.5, 20)
    excused = [compared("c", 0, rows=rows) for _ in range(5)] + [compared("p", rows=rows) for _ in range(15)]
    fallen = [compared("pf", repeat=4) for _ in range(10)]
    assert {verdict for verdict, _ in verdicts([*excused, *fallen], Gate(30))[20:]} == {F}
