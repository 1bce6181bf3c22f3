import random

from ci_eval.model.report import Recorded, Slide
from ci_eval.verdicts import slide


def merges(rates, rng):
    """What each merge finds, on 30 cases."""
    pasts, baselines = {str(number): [] for number in range(30)}, []
    for number, rate in enumerate(rates):
        baselines = slide.with_next(baselines, f"commit {number}")
        for id, past in pasts.items():
            pasts[id] = slide.extended(past, baselines, sum(rng.random() < rate for _ in range(4)), 4, is_reused=False)
        yield (found := slide.find(pasts, baselines))
        baselines = baselines[-1:] if found else baselines


def test_a_decline_is_named_and_a_steady_agent_is_not():
    rng = random.Random(0)
    assert sum(any(merges([0.95 - 0.02 * n for n in range(11)], rng)) for _ in range(30)) >= 27
    assert sum(found is not None for _ in range(10) for found in merges([0.85] * 21, rng)) <= 2


def test_a_decline_after_a_rise_is_measured_from_the_top():
    rates = [0.5] * 5 + [1] * 5 + [1 - 0.02 * n for n in range(1, 15)]
    found = next(filter(None, merges(rates, random.Random(0))))
    assert rates[int(found.commit.split()[1])] > 0.9


def test_what_is_carried_stays_small():
    baselines, past = [], []
    for number in range(1000):
        baselines = slide.with_next(baselines, None)
        past = slide.extended(past, baselines, number % 5, 4, is_reused=False)
    numbers = [each.number for each in baselines]
    assert past == [(number, number % 5, 4) for number in numbers] and len(numbers) == slide.MOST_KEPT
    assert numbers[0] == 0 and numbers[-2:] == [998, 999] and any(950 < number < 995 for number in numbers)


def test_reused_trials_and_outages_are_no_new_draws():
    baselines = [Recorded(0), Recorded(1)]
    assert slide.extended([(0, 3, 4)], baselines, 3, 4, is_reused=True) == [(0, 3, 4)]
    assert slide.extended([(0, 3, 4)], baselines, 0, 0, is_reused=False) == [(0, 3, 4)]
    assert slide.extended([(0, 3, 4)], baselines, 2, 4, is_reused=True) == [(0, 3, 4), (1, 2, 4)]


def test_many_reused_cases_do_not_hide_a_few_that_fell():
    pasts = {f"reused {n}": [(0, 2, 4)] for n in range(997)} | {id: [(0, 4, 4), (1, 2, 4), (2, 0, 4)] for id in "abc"}
    baselines = [Recorded(0, "first"), Recorded(1, "second"), Recorded(2)]
    assert slide.find(pasts, baselines) == Slide("first", 2, 1000, 0.003, ["a", "b", "c"])


def test_counts_that_cannot_be_are_left_out():
    pasts = {"a": [(0, 9, 4), (2, 0, 4)], "b": [(0, 0, 0), (2, 0, 4)], "c": [(0, 2**62, 2**62), (2, 0, 4)], "d": []}
    assert slide.find(pasts, [Recorded(0), Recorded(1), Recorded(2)]) is None
