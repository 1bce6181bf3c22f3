"""How often `pass_rate: baseline` turns red with and without `reuse`, simulated through the code that ships.

python benchmarks/reuse_gate.py [WORLDS [SEED]]

Each cell has three figures, from the same baseline: without `reuse`, with the baseline's answers, and with a committed
file and no key in CI.
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from types import SimpleNamespace

from gate import FAIL, PASS, base_branch

from ci_eval.model.answers import Answer
from ci_eval.model.results import BLOCKING, count_passes
from ci_eval.run.cases import StoredTrial
from ci_eval.run.reuse import Replayed, Reuse, reuse_case
from ci_eval.run.settings import Settings
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.progress import CaseProgress, Passes
from ci_eval.verdicts.regression import BASELINE_TRIALS, Gate, failures_to_record

ANSWER = Answer("", "", "")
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
    "the prompt, recorded twice": [drawn_again(START)],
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
    "the prompt breaks one case, recorded twice": [lambda index, *rest: drawn_again(START, index > 0)(index, *rest)],
    "the prompt, 30% worse, after 3 merges that touched only passes": [*[ON_PASSES] * 3, drawn_again(START, 0.7)],
}


def stored_as(source, trials, known):
    """`known` has, for each trial, the one with the very same answers that it is compared with."""
    return [StoredTrial(source, [ANSWER], had_passed=old and old.passed) for _, old in zip(trials, known, strict=True)]


def check(baseline, stored, outcome, settings, *, has_key=True):
    """Whether it is red, and each case's trials. `outcome` is given a case's index and a trial's number."""
    cases = []
    for index, (old, trials) in enumerate(zip(baseline, stored, strict=True)):
        case = SimpleNamespace(pass_rate="baseline", repeat=BASELINE_TRIALS if settings.records else 1)
        is_recorded = any(trial.source == "file" for trial in trials)
        each = SimpleNamespace(case=case, stored=trials, recorded=is_recorded, lacks_key=not has_key)
        found = reuse_case(each, settings, lambda number, _: outcome(index, number)) if trials else Reuse()  # noqa: B023
        progress = CaseProgress(
            trials=list(found.trials),
            pass_rate="baseline",
            repeat=max(case.repeat, found.repeat),
            before=Passes(count_passes(old), len(old)),
            unchanged=found.unchanged,
            lost=found.lost,
            most_trials=None if has_key else len(trials),
            failures_due=failures_to_record([trial.had_passed for trial in trials]) if settings.record else 0,
        )
        cases.append(progress)
    index_of = {case: index for index, case in enumerate(cases)}

    def play(some, wanted):
        for case in some:
            while (more := wanted(case)) > 0:
                case.trials += [outcome(index_of[case], len(case.trials) + n).trial for n in range(more)]

    plan = Plan(Gate(len(cases)), records=settings.records)
    plan.play(cases, play)
    is_red = any(verdict in BLOCKING for verdict, _ in plan.rulings(cases, finished=True).values())
    return is_red, [case.trials for case in cases]


class ChangedAgent:
    """What each trial comes to after a change, given those that are stored."""

    def __init__(self, stored, chances, change, seed):
        self.stored, self.chances, self.change, self.rng = stored, chances, change, random.Random(seed)
        self.played = {}

    def __call__(self, index, number):
        if (index, number) not in self.played:
            stored = self.stored[index][number : number + 1]
            where, passed, chance = self.change(index, self.chances[index], all(t.passed for t in stored), self.rng)
            if not stored:
                where, passed = START, self.rng.random() < chance
            self.played[index, number] = Replayed(PASS if passed else FAIL, where, is_same=not where)
        return self.played[index, number]

    @property
    def paid(self):
        return sum(not replayed.is_same for replayed in self.played.values())


def run(baseline, trials, chances, change, seed, settings, source="baseline"):
    """A run with a key, from the stored `trials`. Gives whether it is red, its trials, and the agent."""
    agent = ChangedAgent(trials, chances, change, seed)
    stored = [stored_as(source, own, own) for own in trials]
    return *check(baseline, stored, agent, settings), agent


def without_reuse(first, chances, changes, seeds):
    """Each merge leaves a fresh baseline, which is as good a draw as the first."""
    is_red, _, agent = run(first, [[] for _ in first], chances, changes[-1], seeds[-1], Settings())
    return is_red, agent.paid


def with_baseline(baseline, chances, changes, seeds):
    for change, seed in zip(changes[:-1], seeds, strict=False):
        baseline = fair(run(baseline, baseline, chances, change, seed, Settings(as_baseline=True))[1])
    is_red, _, agent = run(baseline, baseline, chances, changes[-1], seeds[-1], Settings())
    return is_red, agent.paid


def with_file(file, chances, changes, seeds, *, recordings=1):
    """The author records, and CI has no key. A second recording is compared with the first, and not with main's."""
    for change, seed in zip(changes, seeds, strict=True):
        baseline, paid, known = fair(file), 0, [dict(enumerate(trials)) for trials in fair(file)]
        for attempt in range(recordings if change is changes[-1] else 1):
            _, file, agent = run(fair(file), file, chances, change, seed + attempt, Settings(record=True), "file")
            paid += agent.paid
            for (index, number), replayed in agent.played.items():
                if not replayed.is_same:
                    known[index].pop(number, None)
    stored = [stored_as("file", own, map(old.get, range(len(own)))) for own, old in zip(file, known, strict=True)]
    is_red, _ = check(baseline, stored, lambda i, n: Replayed(file[i][n], None, True), Settings(), has_key=False)
    return is_red, paid


def fair(cases):
    return [trials[:BASELINE_TRIALS] for trials in cases]


def simulate(name, agent, size, worlds, seed):
    """The shares of red runs and the mean paid trials: without `reuse`, with the baseline's answers, with the file."""
    rng, reds, paid = random.Random(f"{name} {agent} {size} {seed}"), [0, 0, 0], [0, 0, 0]
    changes = (HARMLESS | HARMFUL)[name]
    ways = without_reuse, with_baseline, partial(with_file, recordings=2 if "twice" in name else 1)
    for _ in range(worlds):
        chances, passes = base_branch(agent, size, 0.97 if "breaks" in name else None, rng)
        first = [rng.sample([PASS] * n + [FAIL] * (BASELINE_TRIALS - n), BASELINE_TRIALS) for n in passes]
        seeds = [rng.getrandbits(64) for _ in changes]
        for place, way in enumerate(ways):
            is_red, trials = way(first, chances, changes, seeds)
            reds[place] += is_red / worlds
            paid[place] += trials / worlds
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
                shares = (" / ".join(f"{share:.1%}" for share in reds) + " |" for reds, _ in results)
                print(f"| {name} |", *shares, " / ".join(f"{trials:.0f}" for trials in results[1][1]), "|", flush=True)
            print()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
