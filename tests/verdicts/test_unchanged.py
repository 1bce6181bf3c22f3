"""The gate, where some trials are stored ones."""

import random

import pytest

from ci_eval.model.record import TrialRecord
from ci_eval.model.results import Trial
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.progress import CaseProgress, Passes
from ci_eval.verdicts.regression import Gate

PASS, FAIL = Trial("passed", TrialRecord(), []), Trial("failed", TrialRecord(), [])


def standing(passes, trials=(), **keys):
    return CaseProgress(pass_rate="baseline", before=Passes(passes, 4), trials=list(trials), **keys)


def verdicts(cases, draw=None, **options):
    """With no `draw`, no trial may be asked for."""

    def play(some, wanted):
        for case in some:
            while wanted(case) > 0:
                case.trials.append(draw())

    plan = Plan(Gate(50), **options)
    plan.play(cases, play)
    assert not any(map(plan.is_open, cases))
    return [verdict for verdict, _ in plan.rulings(cases, finished=True).values()]


def test_unchanged_cases_are_not_played_and_do_not_hide_a_drop():
    unchanged = [standing(3, [PASS, PASS, PASS, FAIL], unchanged=True) for _ in range(20)]
    found = verdicts([*unchanged, *(standing(3) for _ in range(5))], lambda: FAIL)
    assert found == ["warned"] * 20 + ["failed"] * 5 and {len(case.trials) for case in unchanged} == {4}


def test_a_pass_that_was_lost_on_the_same_answers_blocks_alone():
    assert verdicts([standing(4, [PASS, PASS, PASS, FAIL], lost=1), standing(4, [PASS])]) == ["failed", "passed"]


@pytest.mark.parametrize(("passes", "verdict"), [(4, "failed"), (3, "warned"), (0, "warned")])
def test_with_no_more_trials_a_case_that_always_passed_and_never_does_blocks(passes, verdict):
    steady = [standing(2, [PASS, PASS, PASS, FAIL], repeat=4, most_trials=4) for _ in range(5)]
    assert verdicts([standing(passes, [FAIL] * 4, repeat=4, most_trials=4), *steady])[0] == verdict


def test_with_no_key_the_gate_ends_and_asks_for_nothing():
    rng = random.Random(0)
    for _ in range(300):
        rate, sizes = rng.random() ** 2, [rng.randint(1, 9) for _ in range(rng.randint(1, 6))]
        trials = [[PASS if rng.random() < rate else FAIL for _ in range(size)] for size in sizes]
        found = verdicts([standing(rng.randint(0, 4), own, repeat=4, most_trials=len(own)) for own in trials])
        assert "failed" in found or any(PASS in own for own in trials)


@pytest.mark.parametrize(
    ("passes", "is_shard", "verdict"), [(0, True, "warned"), (1, True, "failed"), (0, False, "failed")]
)
def test_a_shard_need_show_a_pass_only_if_its_cases_had_one(passes, is_shard, verdict):
    assert verdicts([standing(passes)], lambda: FAIL, is_shard=is_shard) == [verdict]
