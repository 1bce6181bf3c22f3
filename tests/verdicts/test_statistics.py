from itertools import product
from math import comb

import pytest

from benchmarks.gate import simulate
from ci_eval.verdicts.statistics import ONE_CASE_LEVEL, chance_of_drop, failures_to_condemn


def test_suite_test_agrees_with_counting_every_order():
    cases = [(3, 4, 0, 2), (1, 4, 1, 2), (4, 4, 1, 2)]

    def orders(passes):
        # An order with no pass before, nor in the first trial now, is one that the gate stops running.
        return [sum(order[4:]) for order in product((0, 1), repeat=6) if sum(order) == passes and any(order[:5])]

    totals = [sum(choice) for choice in product(*(orders(case[0] + case[2]) for case in cases))]
    assert chance_of_drop(cases) == pytest.approx(
        (sum(total < 2 for total in totals) + totals.count(2) / 2) / len(totals)
    )


@pytest.mark.parametrize(("cases", "trials"), list(product([1, 50, 200_000], [4, 10])))
def test_one_case_test_keeps_its_level_at_every_pass_rate(cases, trials):
    limits = {passes: failures_to_condemn(passes, trials, cases) for passes in range(trials + 1)}
    assert limits[trials]
    for rate in (n / 200 for n in range(1, 200)):
        alarm = sum(comb(trials, k) * rate**k * (1 - rate) ** (trials - k + n) for k, n in limits.items() if n)
        assert alarm * cases <= ONE_CASE_LEVEL


@pytest.mark.slow
@pytest.mark.parametrize(("size", "worlds"), [(1, 1000), (5, 1000), (50, 400), (500, 40), (5000, 8)])
def test_simulated_gate(size, worlds):
    # With few worlds, one unlucky world is allowed.
    for agent in "fitted", "steady (99%)", "coin flip":
        assert simulate(agent, size, 1, worlds)[0] <= 0.05 + (size > 50) / worlds
    assert simulate("fitted", size, "dies", worlds // 4)[0] == 1


@pytest.mark.slow
def test_power_and_cost_on_fifty_cases():
    assert simulate("fitted", 50, 1, 400)[1] <= 100
    assert min(simulate("fitted", 50, change, 400)[0] for change in ("breaks", 0.7)) >= 0.85
    assert simulate("fitted", 50, 1, 400, shards=4)[0] <= 0.05
