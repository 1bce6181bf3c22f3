"""Holds what ci-eval reports against a ledger of what really happened.

With TRUTH_MIX=loop+observe+kill, only that mix is run. With FUZZ_EXAMPLES, the mixes are drawn at random.
"""

import os
import random

import pytest
from truth.habits import HABITS
from truth.mixes import SEEDED_FILE, Mix, every_mix, pairs_in
from truth.rules import breaches
from truth.running import runs_of

SEEDED = [Mix.named(name) for name in SEEDED_FILE.read_text().split()]


def _names():
    if chosen := os.environ.get("TRUTH_MIX"):
        return chosen.split()
    # A mix costs as much as very many examples of a property. It is drawn later, as xdist's workers must agree here.
    if count := int(os.environ.get("FUZZ_EXAMPLES", 0)) // 50:
        return ["random"] * count
    return [mix.name for mix in SEEDED]


@pytest.mark.parametrize("name", _names())
def test_the_report_agrees_with_the_ledger(name, tmp_path):
    mix = random.SystemRandom().choice(every_mix()) if name == "random" else Mix.named(name)
    print(f"To run it again: TRUTH_MIX={mix.name} pytest tests/truth -k agrees")
    surprises = breaches(runs_of(mix, tmp_path / "first"))
    # Late work races with the end of its trial, and a stalled machine can reverse them. A real fault shows again.
    if any(subject == "late" or (case and HABITS[case].is_late) for _, case, subject in surprises):
        surprises = breaches(runs_of(mix, tmp_path / "second"))
    if surprises:
        lines = [f"{' '.join(filter(None, key))}: {detail}" for key, detail in sorted(surprises.items())]
        pytest.fail("\n".join([f"{mix.name}, whose files are in {tmp_path}", *lines]), pytrace=False)


def test_the_seeded_mixes_have_every_pair():
    seeded = set().union(*map(pairs_in, SEEDED))
    assert {pair for mix in every_mix() for pair in pairs_in(mix) - seeded} == set(), "Run `make mixes`."
    assert {habit for mix in SEEDED for habit in mix.habits} == set(HABITS)
