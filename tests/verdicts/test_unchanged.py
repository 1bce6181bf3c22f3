"""The suite's test, when only some cases were played afresh."""

from ci_eval.model.record import TrialRecord
from ci_eval.model.results import Before, Trial
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.progress import CaseProgress
from ci_eval.verdicts.regression import Gate

PASS, FAIL = Trial("passed", TrialRecord(), []), Trial("failed", TrialRecord(), [])


def standing(passes, **keys):
    return CaseProgress(pass_rate="baseline", before=Before("", passes, 4, TrialRecord(), 0.0), **keys)


def gated(passes_of_unchanged, outcome, **keys):
    """20 cases that passed 3 of 4 are live, and 20 unchanged. Gives whether it dropped, and who was played."""
    live = [standing(3, **keys) for _ in range(20)]
    stored = [PASS] * passes_of_unchanged + [FAIL] * (4 - passes_of_unchanged)
    unchanged = [standing(passes_of_unchanged, trials=list(stored), unchanged=True) for _ in range(20)]
    played, gate = set(), Gate(40)

    def play(cases, wanted):
        for index, case in enumerate(cases):
            while wanted(case) > 0:
                played.add(case)
                case.trials.append(PASS if outcome(index + len(case.trials)) else FAIL)

    Plan(gate).play([*live, *unchanged], play)
    assert all(case.trials == stored for case in unchanged)
    return gate.dropped, len(played)


def test_lucky_cases_that_were_singled_out_may_fall_back():
    assert gated(1, lambda number: number % 2, was_singled_out=True) == (False, 40)


def test_a_real_drop_survives_the_second_test():
    assert gated(1, lambda number: number % 4 == 0, was_singled_out=True) == (True, 40)


def test_cases_that_differ_from_the_start_are_tested_alone():
    assert gated(1, lambda number: number % 4 == 0) == (True, 20)


def test_unchanged_cases_are_not_played_without_a_suspicion():
    assert gated(1, lambda number: True, was_singled_out=True) == (False, 20)
