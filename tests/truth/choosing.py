"""Chooses a cheap set of mixes that has every pair, and writes it to seeded.txt. `make mixes` runs this."""

import random

from truth.agents import AGENTS
from truth.mixes import SEEDED_FILE, every_mix, pairs_in

ROUNDS = 3000
# Roughly the processor seconds that a setting adds to playing each case once.
SECONDS = {"observe": 0.2, "tools": 0.2, "mcp": 0.4, "fakes": 0.1, "folder": 1, "user": 0.5}
# How many more times a setting starts ci-eval, and how many more times it plays each case.
STARTS = {"reuse": 1, "file": 1, "kill": 1, "cap": 1, "shards": 1}
PLAYS = {"reuse": 1.3, "file": 1, "blame": 0.5}


def seconds_of(mix):
    return sum(map(_seconds_of_run, {mix, mix.plainly}))


def _seconds_of_run(mix):
    starts, plays, added = (sum(table.get(name, 0) for name in mix.settings) for table in (STARTS, PLAYS, SECONDS))
    agent, imports = AGENTS[mix.agent], 2 if mix.meets("no-fork concurrency") else 1
    return (1 + starts) * imports * agent.start_seconds + (1 + plays) * (agent.play_seconds + added)


def covering(seed):
    """Each round drops a few mixes, covers their pairs anew, and keeps the result unless it costs more."""
    chance, mixes, bits = random.Random(seed), every_mix(), {}
    # Sets of pairs as the bits of a number, since each choice compares thousands of them.
    pairs = {mix: sum(bits.setdefault(pair, 1 << len(bits)) for pair in pairs_in(mix)) for mix in mixes}
    seconds = {mix: seconds_of(mix) for mix in mixes}

    def completed(chosen):
        left = sum(bits.values())
        for mix in chosen:
            left &= ~pairs[mix]
        # Going by cost alone would pick many small mixes, which together cost more.
        fixed, useful = chance.uniform(0, 10), mixes
        while useful := [mix for mix in useful if pairs[mix] & left]:
            chosen.append(max(useful, key=lambda mix: (pairs[mix] & left).bit_count() / (seconds[mix] + fixed)))
            left &= ~pairs[chosen[-1]]
        return chosen

    best = completed([])
    for _ in range(ROUNDS):
        other = completed(chance.sample(best, len(best) - chance.randint(1, 4)))
        best = min(other, best, key=lambda chosen: sum(map(seconds.get, chosen)))
    return sorted(best, key=seconds.get, reverse=True)


if __name__ == "__main__":
    chosen = covering(seed=0)
    SEEDED_FILE.write_text("".join(f"{mix.name}\n" for mix in chosen))
    print(f"{len(chosen)} mixes, which take about {sum(map(seconds_of, chosen)):.0f} processor seconds")
