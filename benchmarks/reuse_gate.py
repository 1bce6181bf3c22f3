"""How often `pass_rate: baseline` turns red with and without `reuse`, simulated through the code that ships.

python benchmarks/reuse_gate.py [WORLDS [SEED]]

Both gates get the same baseline and the same draws, so a difference between them is not noise of the simulation.
"""

import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

from gate import FAIL, PASS, base_branch

from ci_eval.manifest.suite import Case
from ci_eval.model.results import BLOCKING, Before
from ci_eval.run.reuse import Rehearsal
from ci_eval.run.tally import Tally
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.regression import BASELINE_TRIALS, Gate

CASE = Case(inputs=("",), checks=())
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
    rng, tallies, paid = random.Random(seed), [], 0
    for stored in baseline:
        before = Before("", sum(trial.passed for trial in stored), len(stored), PASS.run, 0.0)
        known = {"case": CASE, "suite": None, "input_hash": "", "gates_hash": "", "before": before}
        tallies.append(Tally(pass_rate="baseline", repeat=BASELINE_TRIALS if records else 1, **known))
    now = {tally: change(index, chances[index], True, rng)[2] for index, tally in enumerate(tallies)}
    draws = {tally: random.Random(rng.getrandbits(64)) for tally in tallies}
    index_of = {id(tally.before): tally for tally in tallies}

    def draw(tally):
        nonlocal paid
        paid += 1
        original = index_of[id(tally.before)]
        return PASS if draws[original].random() < now[original] else FAIL

    for index, (tally, stored) in enumerate(zip(tallies, baseline, strict=True)) if reuse else ():
        rehearsal, unplayed = Rehearsal(tally, stored, records=records), iter(stored)
        while rehearsal.wanted():
            where, passed, _ = change(index, chances[index], next(unplayed).passed, rng)
            paid += where == MIDDLE
            trial = draw(tally) if where == START else PASS if passed else FAIL
            rehearsal.take(trial, SimpleNamespace(difference=where, differs_from_start=where == START))

    def play(some, wanted):
        for tally in some:
            while (more := wanted(tally)) > 0:
                tally.trials += [draw(tally) for _ in range(more)]

    plan = Plan(Gate(len(tallies)), records=records)
    plan.play(tallies, play)
    is_red = any(verdict in BLOCKING for verdict, _ in plan.rulings(tallies, finished=True).values())
    return is_red, paid, [tally.carried or tally.trials[:BASELINE_TRIALS] for tally in tallies]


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
