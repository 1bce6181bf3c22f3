"""A mix is an agent and the settings that are on."""

import functools
import itertools
from pathlib import Path
from typing import NamedTuple

from truth.agents import AGENTS
from truth.habits import HABITS
from truth.settings import SETTINGS

SEEDED_FILE = Path(__file__).with_name("seeded.txt")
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

    @property
    def is_possible(self):
        return self.meets(" ".join(filter(None, (SETTINGS[name].needs for name in self.settings))))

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
    return [mix for mix in mixes if mix.is_possible]


def pairs_in(mix):
    """Its habits are also played plainly, and that run is held to every rule."""
    pairs, habits = set(), mix.habits
    for run in {mix, mix.plainly}:
        values = [run.agent, *(name if name in run.settings else f"!{name}" for name in SETTINGS)]
        pairs.update(itertools.combinations(values, 2), itertools.product(habits, values))
    return pairs
