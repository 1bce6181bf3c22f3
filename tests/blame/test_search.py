"""The search, on simulated trials."""

import runpy

import pytest
from support.project import ROOT

from ci_eval.blame.causes import MOST_TRIALS, BrokenCase, Undone, find_causes
from ci_eval.blame.search import Rates
from ci_eval.errors import CapReached
from ci_eval.model.edits import Counts, Edit

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/blame.py"))
EDITS = [Edit(where="the system prompt", before="", after=f"Rule {n}") for n in range(8)]
RATES = Rates.of(Counts(4, 4), Counts(0, 6))


def blamed(outcome, ids="a", edits=EDITS, is_restored=True, failures=6):
    def play(id, trials):
        return [Undone(outcome(id, set(edits if kept is None else kept)), is_restored, EDITS) for kept in trials]

    causes, blame = find_causes([BrokenCase(id, RATES, edits, failures) for id in ids], play)
    assert blame.trials <= MOST_TRIALS
    return {cause.after: cause.cases for cause in causes}, " ".join(blame.notes)


@pytest.mark.parametrize("title", BENCHMARK["PLANTED"])
def test_a_wrong_edit_is_seldom_named(title):
    right, wrong, trials = BENCHMARK["figures"](BENCHMARK["PLANTED"][title], 50, count=8)
    assert wrong <= 0.02
    assert title != "One guilty edit" or (right >= 0.9 and trials <= 30)


def test_each_case_gets_its_own_cause():
    guilty = {"a": EDITS[1], "b": EDITS[6], "c": EDITS[1]}
    assert blamed(lambda id, kept: guilty[id] not in kept, "abc") == ({"Rule 1": ["a", "c"], "Rule 6": ["b"]}, "")


def test_two_edits_that_only_harm_together_are_named_together():
    assert blamed(lambda id, kept: not {EDITS[2], EDITS[5]} <= kept) == ({"Rule 2": ["a"], "Rule 5": ["a"]}, "")


def test_the_code_is_named_only_if_everything_was_undone():
    assert "the cause is in the code or the tools" in blamed(lambda id, kept: False)[1]
    assert blamed(lambda id, kept: False, is_restored=False)[1].startswith("Cannot tell what broke a")


def test_a_mix_that_the_provider_refuses_accuses_nothing():
    causes, note = blamed(lambda id, kept: None if (EDITS[0] in kept) != (EDITS[1] in kept) else True)
    assert (causes, note[:11]) == ({}, "Cannot tell")


def test_the_cases_that_the_trials_did_not_reach_are_named():
    causes, note = blamed(lambda id, kept: EDITS[3] not in kept, [f"c{n}" for n in range(40)])
    assert 10 < len(causes["Rule 3"]) < 40 and "within 60 trials" in note


def test_a_cap_ends_the_search():
    def refuse(id, kept):
        raise CapReached("The run stopped at the cap {}.")

    assert blamed(refuse) == ({}, "Cannot tell what broke a. The run stopped at the cap {}.")


@pytest.mark.parametrize("guilty", range(2, 8))
def test_a_line_that_only_moved_is_not_accused(guilty):
    def passes(id, kept):
        return EDITS[guilty] not in kept and (EDITS[0] not in kept or EDITS[1] in kept)

    assert blamed(passes) == ({f"Rule {guilty}": ["a"]}, "")


def test_two_edits_that_each_do_harm_are_both_named():
    assert blamed(lambda id, kept: not {EDITS[2], EDITS[5]} & kept) == ({"Rule 2": ["a"], "Rule 5": ["a"]}, "")


def test_a_flaky_case_does_not_get_the_cause_of_another():
    causes, note = blamed(lambda id, kept: id == "b" or EDITS[1] not in kept, "ab", failures=1)
    assert causes == {"Rule 1": ["a"]} and note.startswith("Cannot tell what broke b")


def test_a_case_that_one_of_two_edits_broke_does_not_get_both():
    guilty = {"a": {EDITS[2], EDITS[5]}, "b": {EDITS[2]}}
    assert blamed(lambda id, kept: not guilty[id] <= kept, "ab")[0]["Rule 5"] == ["a"]
