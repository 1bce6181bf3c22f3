"""How often `--blame` names the right edit, and how often a wrong one. Edits are planted, and the trials simulated."""

import argparse
import random
import statistics

from ci_eval.blame.causes import BrokenCase, Undone, find_causes
from ci_eval.blame.search import Rates
from ci_eval.model.edits import Counts, Edit

SOUND, BROKEN = 0.85, 0.1
# From what is planted to how many of the edits a, b and c are guilty, and whether those that are kept break the case.
PLANTED = {
    "One guilty edit": (1, lambda a, b, c: a),
    "No guilty edit: the case was unlucky": (0, lambda a, b, c: False),
    "The cause is in a tool's code": (0, lambda a, b, c: True),
    "Two edits do harm only together": (2, lambda a, b, c: a and b),
    "Each of two edits does harm": (2, lambda a, b, c: a or b),
    "One guilty edit, and a vital line that only moved": (1, lambda a, b, c: a or (b and not c)),
}


def simulate(plant, rng, count):
    edits = [Edit(where="the system prompt", before=f"Rule {n}.", after=f"Rule {n}!") for n in range(count)]
    (guilty, breaks), planted = plant, rng.sample(edits, 3)

    def play(id, trials):
        rates = (BROKEN if breaks(*(edit in kept for edit in planted)) else SOUND for kept in trials)
        return [Undone(rng.random() < rate, is_restored=True) for rate in rates]

    # What the gate knows of a case that it has condemned.
    before = Counts(rng.choice([3, 4, 4]), 4)
    causes, blame = find_causes([BrokenCase("a", Rates.of(before, Counts(0, 8)), edits)], play)
    named = {cause.after for cause in causes}
    is_right = bool(named) and named == {edit.after for edit in planted[:guilty]}
    return is_right, bool(named) and not is_right, blame.trials


def figures(plant, runs, seed=0, count=16):
    rng = random.Random(seed)
    right, wrong, trials = zip(*(simulate(plant, rng, count) for _ in range(runs)), strict=True)
    return sum(right) / runs, sum(wrong) / runs, statistics.median(trials)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--edits", type=int, default=16)
    arguments = parser.parse_args()
    print("| Planted | Names the cause | Names a wrong edit | Median trials |\n|---|---|---|---|")
    for title, plant in PLANTED.items():
        right, wrong, trials = figures(plant, arguments.runs, count=arguments.edits)
        print(f"| {title} | {right:.1%} | {wrong:.1%} | {trials:.0f} |", flush=True)
