"""How often `pass_rate: baseline` turns red with and without `reuse`, simulated through the code that ships.

python benchmarks/reuse_gate.py [WORLDS [SEED]]

Both gates get the same baseline and the same draws, so a difference between them is not noise of the simulation.
"""

import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from gate import FAIL, PASS, base_branch

from ci_eval.model.results import BLOCKING, Before
from ci_eval.run.reuse import Replayed, replay_trials
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.progress import CaseProgress
from ci_eval.verdicts.regression import BASELINE_TRIALS, Gate

# Where a change shows in a stored trial, if it does.
START, MIDDLE = "start", "middle"


def drawn_again(where, factor=1.0, every=1):
    """A change to every so many cases. What follows it is a new draw, with `factor` times the chance."""

    def change(index, chance, passed, rng):
        if index % every:
            return None, passed, chance
        return where, rng.random() < chance * factor, chance * factor

    return change


def touching(*, passes=0.0, failures=False, harms=False):
    """A change that shows in this share of the trials that passed, and perhaps in those that failed."""

    def change(index, chance, passed, rng):
        is_touched = rng.random() < passes if passed else failures
        chance *= 1 - passes * harms
        return MIDDLE if is_touched else None, passed and not (is_touched and harms), chance

    return change


def swapping(index, chance, passed, rng):
    """A harmless change that shows in every pass. It spoils some, and mends as many of the failures."""
    share = min(chance, 1 - chance) / 5
    is_swapped = rng.random() * (chance if passed else 1 - chance) < share
    return MIDDLE if passed or is_swapped else None, passed != is_swapped, chance


ON_PASSES, ON_FAILURES = touching(passes=1), touching(failures=True)
# For each, the changes that were merged since the first baseline, and then that of the pull request.
HARMLESS = {
    "the README": [touching()],
    "the prompt": [drawn_again(START)],
    "a tool of a third of the cases": [drawn_again(MIDDLE, every=3)],
    "only trials that passed": [ON_PASSES],
    "trials that passed, and a few that failed": [swapping],
    "only trials that failed": [ON_FAILURES],
    "the prompt, after 3 merges that touched only failures": [*[ON_FAILURES] * 3, drawn_again(START)],
}
HARMFUL = {
    "the prompt, 30% worse": [drawn_again(START, 0.7)],
    "a tool of every case, 30% worse": [drawn_again(MIDDLE, 0.7)],
    "the prompt of a third, 60% worse": [drawn_again(START, 0.4, 3)],
    "a tool of a third, 60% worse": [drawn_again(MIDDLE, 0.4, 3)],
    "a tool of a third, 30% worse": [drawn_again(MIDDLE, 0.7, 3)],
    "30% of the passes fail": [touching(passes=0.3, harms=True)],
    "30% of the passes fail, and failures differ": [touching(passes=0.3, failures=True, harms=True)],
    "a tool of one case breaks it": [drawn_again(MIDDLE, 0, 10**6)],
    "the prompt, 30% worse, after 3 merges that touched only passes": [*[ON_PASSES] * 3, drawn_again(START, 0.7)],
}


def check(baseline, chances, change, seed, *, reuse, records):
    """Whether it is red, the trials that reached the model, and the baseline that it leaves."""
    rng, cases, paid = random.Random(seed), [], 0
    for stored in baseline:
        before = Before("", sum(trial.passed for trial in stored), len(stored), PASS.run, 0.0)
        cases.append(CaseProgress(pass_rate="baseline", repeat=BASELINE_TRIALS if records else 1, before=before))
    now = {case: change(index, chances[index], True, rng)[2] for index, case in enumerate(cases)}
    draws = {case: random.Random(rng.getrandbits(64)) for case in cases}
    index_of = {id(case.before): case for case in cases}

    def draw(case):
        nonlocal paid
        paid += 1
        original = index_of[id(case.before)]
        return PASS if draws[original].random() < now[original] else FAIL

    def replay(index, old, number):
        nonlocal paid
        where, passed, _ = change(index, chances[index], old.passed, rng)
        paid += where == MIDDLE
        trial = draw(cases[index]) if where == START else PASS if passed else FAIL
        return Replayed(trial, where, where == START, shows_forbidden=False)

    carried = {}
    for index, (case, stored) in enumerate(zip(cases, baseline, strict=True)) if reuse else ():
        found = replay_trials(stored, [], partial(replay, index), carries=records)
        case.trials, case.unchanged, carried[case] = list(found.trials), found.unchanged, found.carried
        case.was_singled_out, case.lost_passes = found.was_singled_out, found.lost_passes

    def play(some, wanted):
        for case in some:
            while (more := wanted(case)) > 0:
                case.trials += [draw(case) for _ in range(more)]

    plan = Plan(Gate(len(cases)), records=records)
    plan.play(cases, play)
    is_red = any(verdict in BLOCKING for verdict, _ in plan.rulings(cases, finished=True).values())
    return is_red, paid, [carried.get(case) or case.trials[:BASELINE_TRIALS] for case in cases]


def simulate(name, agent, size, worlds, seed):
    """The shares of red runs and the mean paid trials, keyed by whether answers were reused."""
    rng, reds, paid = random.Random(f"{name} {agent} {size} {seed}"), Counter(), Counter()
    *merged, last = (HARMLESS | HARMFUL)[name]
    for _ in range(worlds):
        chances, passes = base_branch(agent, size, 0.97 if "breaks" in name else None, rng)
        first = [rng.sample([PASS] * n + [FAIL] * (BASELINE_TRIALS - n), BASELINE_TRIALS) for n in passes]
        seeds = [rng.getrandbits(64) for _ in range(len(merged) + 1)]
        for reuse in False, True:
            # Without reuse, each merge leaves a fresh baseline, which is as good a draw as the first.
            baseline = first
            for change, own in zip(merged, seeds, strict=False) if reuse else ():
                baseline = check(baseline, chances, change, own, reuse=True, records=True)[2]
            is_red, trials, _ = check(baseline, chances, last, seeds[-1], reuse=reuse, records=False)
            reds[reuse] += is_red / worlds
            paid[reuse] += trials / worlds
    return reds, paid


def main(worlds=1000, seed=0):
    columns = [("fitted", 5), ("fitted", 50), ("mostly right (90%)", 50), ("coin flip", 50)]
    with ProcessPoolExecutor() as pool:
        for title, changes in ("Harmless", HARMLESS), ("Harmful", HARMFUL):
            rows = {name: [pool.submit(simulate, name, *each, worlds, seed) for each in columns] for name in changes}
            heads = [f"{title} change to", *(f"{size} {agent}" for agent, size in columns), "Paid trials, 50 fitted"]
            print("|", " | ".join(heads), "|\n|" + "---|" * len(heads))
            for name, cells in rows.items():
                results = [cell.result() for cell in cells]
                shares = (f"{reds[False]:.1%} → {reds[True]:.1%} |" for reds, _ in results)
                print(f"| {name} |", *shares, "{0[0]:.0f} → {0[1]:.0f} |".format(results[1][1]), flush=True)
            print()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
