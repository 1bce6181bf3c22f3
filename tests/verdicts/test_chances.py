"""The two tests behind `pass_rate: baseline`, at points that can be worked out by hand or that the manual gives."""

from math import comb
from statistics import NormalDist

import pytest

from ci_eval.verdicts.statistics import chance_of_drop, failures_to_condemn


@pytest.mark.parametrize(
    ("passes", "trials", "cases", "failures"),
    [(4, 4, 1, 4), (4, 4, 50, 12), (4, 4, 5000, 41), (2, 4, 1, None), (3, 4, 200, None), (100, 100, 1, 1)],
)
def test_failures_to_condemn(passes, trials, cases, failures):
    assert failures_to_condemn(passes, trials, cases) == failures


def test_a_case_that_failed_once_can_still_break_in_a_small_suite():
    assert failures_to_condemn(4, 4, 100) < failures_to_condemn(3, 4, 100) <= 60
    assert failures_to_condemn(4, 4, 200_000) > 60


@pytest.mark.parametrize(
    ("cases", "chance"),
    [
        ([], 1),
        ([(4, 4, 1, 1)], 1),
        ([(4, 4, 0, 1)], 1 / 10),
        ([(4, 4, 0, 1), (4, 4, 1, 1)], 1 / 10),
        ([(4, 4, 0, 1)] * 3, 1 / 250),
        ([(0, 4, 1, 1)], 9 / 10),
        ([(0, 4, 2, 2)], 1 - 1 / 30),
    ],
)
def test_chance_of_drop(cases, chance):
    assert chance_of_drop(cases) == pytest.approx(chance)


@pytest.mark.parametrize("fell", [180, 200, 225])
def test_much_evidence_agrees_with_the_binomial(fell):
    # Each case has one failure in five trials, which came last with the chance 1 / 5.
    exactly = [comb(1000, k) * 4 ** (1000 - k) / 5**1000 for k in range(fell, 1001)]
    cases = [(4, 4, 0, 1)] * fell + [(3, 4, 1, 1)] * (1000 - fell)
    assert chance_of_drop(cases) == pytest.approx(sum(exactly) - exactly[0] / 2, rel=0.06)


def test_much_evidence_with_several_trials_of_each_case():
    # Three of six trials passed, so 0 to 2 of them came last with the chances 0.2, 0.6 and 0.2: a variance of 0.4.
    cases = [(3, 4, 0, 2)] * 20 + [(2, 4, 1, 2)] * 980
    assert chance_of_drop(cases) == pytest.approx(NormalDist().cdf(-20 / 400**0.5))


def test_a_drop_too_large_to_have_a_chance():
    assert chance_of_drop([(4, 4, 0, 1)] * 50) == pytest.approx(0)
