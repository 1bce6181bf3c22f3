"""How often `pass_rate: baseline` is wrong on an ordinary working day, through the whole engine.

python benchmarks/conditions.py [WORLDS [SEED]]
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ci_eval.checks.known import CHECK
from ci_eval.errors import Outage
from ci_eval.manifest.suite import Case, Endpoint, Suite
from ci_eval.run import runner
from ci_eval.run.match import Baseline
from ci_eval.run.selection import select
from ci_eval.run.settings import Settings
from ci_eval.targets.base import Connection, Session, Target

CASES = 50
CHECKS = [{"exact": "ok"}, {"tool_not_called": "refund"}]
ONE_MORE = [*CHECKS, {"length": {"max": 100}}]


class Simulated(Target):
    """Passes each case by its own chance, unless the provider is busy."""

    def open(self, environment):
        return _Connection(self)


class _Connection(Connection):
    def session(self, trial):
        return _Session(self.target)


class _Session(Session):
    def respond(self, message):
        rng = self.target.rng
        if rng.random() < self.target.busy:
            raise Outage("HTTP 429", wait=0)
        return self.read(
            message, {"reply": "ok" if rng.random() < self.target.chances[message.input] else "no", "tool_calls": []}
        )


def run(rng, chances, baseline=None, *, busy=0, checks=CHECKS, records=False):
    target = Simulated().replacing(rng=rng, chances=chances, busy=busy)
    gates = tuple(map(CHECK.read, checks))
    cases = [Case(id=str(n), inputs=(n,), checks=gates, pass_rate="baseline") for n in range(CASES)]
    suite = Suite(None, "evals.yaml", Path(), {}, Endpoint(target), None, 1, cases, "")
    settings, sources = Settings(as_baseline=records), runner.Sources(baseline=baseline and Baseline(baseline, "base"))
    return runner.run(select([suite], settings), settings, sources, lambda *counts: None, lambda: None)


def world(seed):
    """For each condition, whether the verdict was wrong."""
    rng = random.Random(seed)
    chances = [0.97, *(rng.betavariate(0.64, 0.86) for _ in range(CASES - 1))]
    calm, stormy = (run(rng, chances, busy=busy, records=True) for busy in (0, 0.3))
    worse, broken = [chance * 0.7 for chance in chances], [0, *chances[1:]]
    harmless = {
        "2% of calls get a 429": run(rng, chances, calm, busy=0.02),
        "A harmless check is added to every case": run(rng, chances, calm, checks=ONE_MORE),
        "There is no baseline yet, and the agent passes 95% of trials": run(rng, [0.95] * CASES),
        "A harmless change is merged, and gated again": run(rng, chances, calm, records=True),
    }
    harmful = {
        "Every case is 30% worse, and a check is added": run(rng, worse, calm, checks=ONE_MORE),
        "A case breaks, after 30% of the baseline's calls got a 429": run(rng, broken, stormy),
        "Every case is 30% worse, pushed straight to the base branch": run(rng, worse, calm, records=True),
    }
    wrong = {(name, "red"): not report.passed for name, report in harmless.items()}
    return wrong | {(name, "green"): report.passed for name, report in harmful.items()}


def main(worlds=400, seed=0):
    # More processes than cores, since they wait out the outages.
    with ProcessPoolExecutor(8) as pool:
        results = list(pool.map(world, range(seed, seed + worlds)))
    print("| Condition | Wrongly |\n|---|---|")
    for name, colour in results[0]:
        print(f"| {name} | {sum(result[name, colour] for result in results) / worlds:.1%} {colour} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
