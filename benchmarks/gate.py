"""How often `pass_rate: baseline` turns red, simulated through the code that ships.

python benchmarks/gate.py [WORLDS [SEED]]      prints the tables
python benchmarks/gate.py --plot FILE.svg      draws the chance of red against the size of the drop
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ci_eval.model.record import TrialRecord
from ci_eval.model.results import BLOCKING, Before, Trial
from ci_eval.verdicts.plan import Plan
from ci_eval.verdicts.progress import CaseProgress
from ci_eval.verdicts.regression import BASELINE_TRIALS, Gate
from ci_eval.verdicts.statistics import chance_of_drop

PASS, FAIL = Trial("passed", TrialRecord(), []), Trial("failed", TrialRecord(), [])
SIZES = 1, 5, 50, 500, 5000
AGENTS = {
    # The fit to GPT-4o's 200 runs on the airline tasks of tau-bench.
    "fitted": lambda rng: rng.betavariate(0.64, 0.86),
    "steady (99%)": lambda rng: 0.99,
    "mostly right (90%)": lambda rng: 0.9,
    "shaky (70%)": lambda rng: 0.7,
    "coin flip": lambda rng: 0.5,
    "mostly wrong (25%)": lambda rng: 0.25,
}


def base_branch(agent, size, first, rng):
    """Each case's chance, and its passes on the baseline. A run with no pass is red itself, and is no baseline."""
    while True:
        chances = [first or AGENTS[agent](rng), *(AGENTS[agent](rng) for _ in range(size - 1))]
        passes = [sum(rng.random() < chance for _ in range(BASELINE_TRIALS)) for chance in chances]
        if any(passes):
            return chances, passes


def pull_request(baseline, chances, rng, shards=1):
    """Whether any shard is red, and the number of agent calls."""
    cases = [
        CaseProgress(pass_rate="baseline", before=Before("", passes, BASELINE_TRIALS, PASS.run, 0.0))
        for passes in baseline
    ]
    chance_of = dict(zip(cases, chances, strict=True))

    def run(some, wanted):
        for case in some:
            while (more := wanted(case)) > 0:
                case.trials += [PASS if rng.random() < chance_of[case] else FAIL for _ in range(more)]

    red = False
    for shard in range(shards):
        mine = cases[shard::shards]
        plan = Plan(Gate(len(cases), shards))
        plan.play(mine, run)
        red |= any(verdict in BLOCKING for verdict, _ in plan.rulings(mine, finished=True).values())
    return red, sum(len(case.trials) for case in cases)


def any_flip(baseline, chances, rng, shards):
    """For comparison: one trial, and red if a case that always passed fails it."""
    failed = [rng.random() >= chance for chance in chances]
    return any(fails and passes == BASELINE_TRIALS for fails, passes in zip(failed, baseline, strict=True)), len(
        chances
    )


def ten_repeats(baseline, chances, rng, shards):
    """For comparison: ten trials, the test across the suite, and red if a case that always passed fails all ten."""
    trials = [[rng.random() < chance for _ in range(10)] for chance in chances]
    counts = [
        (passes, BASELINE_TRIALS, sum(now), 10)
        for passes, now in zip(baseline, trials, strict=True)
        if passes or now[0]
    ]
    return chance_of_drop(counts) <= 0.025 or (BASELINE_TRIALS, BASELINE_TRIALS, 0, 10) in counts, 10 * len(chances)


def simulate(agent, size, change, worlds, seed=0, shards=1, gate=pull_request):
    """The share of red runs, and the mean calls. `change` is a factor on every chance, "breaks" or "dies"."""
    rng = random.Random(f"{agent} {size} {change} {seed}")
    reds = calls = 0
    for _ in range(worlds):
        before, baseline = base_branch(agent, size, {"breaks": 0.97, "dies": 1}.get(change), rng)
        after = [0, *before[1:]] if isinstance(change, str) else [chance * change for chance in before]
        red, made = gate(baseline, after, rng, shards)
        reds, calls = reds + red, calls + made
    return reds / worlds, calls / worlds


def alternatives(worlds, seed):
    print("| Gate | Unchanged | One reliable case breaks | Every case is 30% worse | Calls |\n|---|---|---|---|---|")
    for gate in any_flip, ten_repeats, pull_request:
        results = [simulate("fitted", 50, change, worlds, seed, gate=gate) for change in (1, "breaks", 0.7)]
        print(f"| {gate.__name__} |", *(f"{red:.1%} |" for red, _ in results), f"{results[0][1]:.0f} |")
    print()


def tables(worlds=4000, seed=0):
    alternatives(worlds, seed)
    rows = [(f"unchanged, {agent}", agent, 1) for agent in AGENTS]
    rows += [("a case that always passed dies", "fitted", "dies"), ("a reliable case (97%) breaks", "fitted", "breaks")]
    rows += [("every case is 30% worse", "fitted", 0.7)]
    with ProcessPoolExecutor() as pool:
        cells = {
            (title, size): pool.submit(simulate, agent, size, change, worlds if size <= 50 else worlds // 4, seed)
            for title, agent, change in rows
            for size in SIZES
        }
        print("| Red when |", " | ".join(f"{size:,}" for size in SIZES), "|\n|---" + "|---" * len(SIZES) + "|")
        for title, _, _ in rows:
            print(f"| {title} |", " | ".join(f"{cells[title, size].result()[0]:.1%}" for size in SIZES), "|")
        calls = (cells["unchanged, fitted", size].result()[1] for size in SIZES)
        print("| agent calls, unchanged and fitted |", " | ".join(f"{n:,.0f}" for n in calls), "|")
    for change in 1, 0.7:
        print(f"50 cases in 4 shards, chances x {change}: {simulate('fitted', 50, change, worlds, seed, 4)[0]:.1%} red")


def plot(path, worlds=600):
    drops = range(0, 65, 5)
    colours = {5: "#9a6700", 20: "#8250df", 50: "#0969da", 500: "#1a7f37"}
    parts = ['<rect width="640" height="360" fill="#fff"/>']
    for share in range(0, 101, 25):
        y = 300 - 2.7 * share
        parts.append(
            f'<path d="M70 {y}H550" stroke="#d1d9e0"/><text x="62" y="{y + 4}" text-anchor="end">{share}%</text>'
        )
    parts += [f'<text x="{70 + 8 * drop}" y="320" text-anchor="middle">{drop}%</text>' for drop in drops[::2]]
    with ProcessPoolExecutor() as pool:
        for index, (size, colour) in enumerate(colours.items()):
            runs = [pool.submit(simulate, "fitted", size, 1 - drop / 100, worlds) for drop in drops]
            points = " ".join(
                f"{70 + 8 * d},{300 - 270 * run.result()[0]:.0f}" for d, run in zip(drops, runs, strict=True)
            )
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
            parts.append(f'<text x="560" y="{94 - 20 * index}" fill="{colour}">{size} cases</text>')
    parts.append('<text x="310" y="346" text-anchor="middle">How much less often every case passes</text>')
    parts.append('<text transform="translate(20 165) rotate(-90)" text-anchor="middle">Chance of a red run</text>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="360" font-family="sans-serif" font-size="13">'
    Path(path).write_text("\n".join([head, *parts, "</svg>\n"]))


if __name__ == "__main__":
    plot(sys.argv[2]) if sys.argv[1:2] == ["--plot"] else tables(*map(int, sys.argv[1:]))
