"""How often a run that records names a slow decline, simulated through the code that ships.

python benchmarks/slide.py [WORLDS [SEED]]
"""

import random
import sys

from ci_eval.verdicts import slide
from ci_eval.verdicts.regression import BASELINE_TRIALS

CASES = 30
DECLINE = [0.95 - 0.02 * merge for merge in range(11)]


def merges(rates, rng, *, shards=1, reused=0.0):
    """For each merge after the first, whether a shard names a decline.

    A shard sees the other shards' cases as the last baseline had them. `reused` is the share of merges that change
    nothing that the model sees, and they come between those of `rates`.
    """
    ids, pasts, baselines = [str(number) for number in range(CASES)], {}, []
    for rate in rates:
        is_reused = False
        while True:
            is_first, baselines, now = not baselines, slide.with_next(baselines, None), {}
            for id in ids:
                passes = pasts[id][-1][1] if is_reused else sum(rng.random() < rate for _ in range(BASELINE_TRIALS))
                now[id] = slide.extended(pasts.get(id, []), baselines, passes, BASELINE_TRIALS, is_reused=is_reused)
            views = (pasts | {id: now[id] for id in ids[shard::shards]} for shard in range(shards))
            slid = any(slide.find(view, baselines, is_shard=shards > 1) for view in views)
            pasts, baselines = now, baselines[-1:] if slid else baselines
            if not is_first:
                yield slid
            if not (is_reused := rng.random() < reused):
                break


def share(results):
    results = list(results)
    return sum(results) / len(results)


def caught(rates, worlds, rng, **how):
    return share(any(merges(rates, rng, **how)) for _ in range(worlds))


def false_alarms(rates, worlds, rng, **how):
    return share(slid for _ in range(worlds) for slid in merges(rates, rng, **how))


def main(worlds=400, seed=0):
    rng = random.Random(seed)
    print(
        f"| {CASES} cases | Named by 75%, from 95% | Merges named, steady at 85% | Steady at 50% |\n|---|---|---|---|"
    )
    for title, how in ("one job", {}), ("4 shards", {"shards": 4}), ("half of the merges reuse", {"reused": 0.5}):
        steady = (false_alarms([rate] * 41, worlds // 4, rng, **how) for rate in (0.85, 0.5))
        print(f"| {title} | {caught(DECLINE, worlds, rng, **how):.1%} |", *(f"{each:.2%} |" for each in steady))
    print(f"After 100 steady merges: {caught([0.95] * 100 + DECLINE, worlds // 10, rng):.1%} named")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
