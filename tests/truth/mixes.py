"""A mix is an agent and the settings that are on. This chooses a cheap set of mixes that has every pair."""

import functools
import itertools
import random
from typing import NamedTuple

from truth.agents import AGENTS
from truth.habits import HABITS
from truth.settings import SETTINGS

WORDS = {*AGENTS, *SETTINGS, *(trait for agent in AGENTS.values() for trait in agent.traits.split())}


class Mix(NamedTuple):
    agent: str
    settings: tuple

    @classmethod
    def named(cls, name):
        agent, *settings = name.split("+")
        return cls(agent, tuple(settings))

    @property
    def name(self):
        return "+".join([self.agent, *self.settings])

    @property
    def habits(self):
        return [name for name, habit in HABITS.items() if self.meets(habit.needs)]

    @property
    def plainly(self):
        return Mix(self.agent, tuple(name for name in self.settings if not SETTINGS[name].is_a_way))

    def meets(self, condition):
        """A space is "and", `|` is "or", and `!` is "not": `python observe|!fakes`."""
        true = {self.agent, *AGENTS[self.agent].traits.split(), *self.settings}
        return all(wanted & true or unwanted - true for wanted, unwanted in _parse(condition))


@functools.cache
def _parse(condition):
    clauses = [set(clause.split("|")) for clause in condition.split()]
    assert {word.lstrip("!") for clause in clauses for word in clause} <= WORDS, condition
    return [(clause & WORDS, {word[1:] for word in clause - WORDS}) for clause in clauses]


@functools.cache
def every_mix():
    choices = [names for size in range(len(SETTINGS) + 1) for names in itertools.combinations(SETTINGS, size)]
    mixes = (Mix(agent, names) for agent in AGENTS for names in choices)
    return [mix for mix in mixes if all(mix.meets(SETTINGS[name].needs) for name in mix.settings)]


def pairs_in(mix):
    values = [mix.agent, *(name if name in mix.settings else f"!{name}" for name in SETTINGS)]
    return {*itertools.combinations(values, 2), *itertools.product(mix.habits, values)}


def _seconds(mix):
    return AGENTS[mix.agent].seconds * (1 + (mix != mix.plainly) + sum(SETTINGS[name].runs for name in mix.settings))


def covering(seed):
    """Greedy among a sample, by new pairs and by cost."""
    pairs = {mix: pairs_in(mix) for mix in random.Random(seed).sample(every_mix(), 1000)}
    # Going by cost alone would pick many small mixes, which together cost more.
    weights = {mix: _seconds(mix) + 10 for mix in pairs}
    left, chosen = pairs, []
    while left:
        chosen.append(max(left, key=lambda mix: len(left[mix]) / weights[mix]))
        covered = left[chosen[-1]]
        left = {mix: rest for mix, some in left.items() if (rest := some - covered)}
    for mix in sorted(chosen, key=_seconds, reverse=True):
        if pairs[mix] <= set().union(*(pairs[other] for other in chosen if other != mix)):
            chosen.remove(mix)
    return chosen
