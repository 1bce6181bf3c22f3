"""ci-eval compare, and the test behind its verdicts."""

import json
import random
from itertools import combinations

import pytest
from support.project import OK, case, manifest
from support.reports import data_of, report_of, result, run_of, trial

from ci_eval.model.report import unevaluated
from ci_eval.report.compare import findings, forms, runs, table
from ci_eval.report.compare.runs import Source
from ci_eval.report.page import size_limit
from ci_eval.store import report_files
from ci_eval.verdicts import paired


def failing(wrong, cases=40, **fields):
    return report_of(*(result(f"c{n}", trial(n >= wrong)) for n in range(cases)), **fields)


def compared(*reports):
    return findings.compare([Source(f"{number}.json", report) for number, report in enumerate(reports)])


def verdicts(*reports):
    return [column.verdict for column in compared(*reports)]


def test_from_runs_to_every_form(project):
    suite = manifest(*(case(f"c{n}", "q", OK) for n in range(20)), target={"recorded": "${MODEL}.jsonl"})
    for model, wrong in {"today": 0, "cheap": 10}.items():
        lines = [{"id": f"c{n}", "reply": "no" if n < wrong else "ok", "cost": 2} for n in range(20)]
        project.write_lines(f"{model}.jsonl", lines)
    project.check(suite, env={"MODEL": "today"}, report="a.json")
    for shard in 1, 2:
        project.check(None, "--shard", f"{shard}/2", env={"MODEL": "cheap"}, report=f"b{shard}.json")
    outcome = project.cli("compare", "a.json", "b2.json", "b1.json", "--json", "-", "--markdown", "out/c.md")
    found = json.loads(outcome.stdout)
    assert [(run["name"], run["pass_rate"], run["verdict"], run["cost"]) for run in found["runs"]] == [
        ("today.jsonl", 1, None, 2),
        ("cheap.jsonl", 0.5, "worse", 2),
    ]
    assert (outcome.code, len(found["differing"]), found["runs"][1]["p_value"]) == (0, 10, 2 / 2**10)
    assert outcome.stderr.endswith("The best run is today.jsonl\n") and found["best"] == ["today.jsonl"]
    assert "| Pass rate | 100% | 50% |\n| 95% interval | 83.9% to 100.0% | 29.9% to 70.1% |" in project.read("out/c.md")
    assert "`today.jsonl` is 50.0 points ahead of `cheap.jsonl` (95% interval +21.1 to +69.8)" in project.read(
        "out/c.md"
    )


@pytest.mark.parametrize(
    ("wrong", "headline"),
    [
        ((30, 15, 0), "The best run is 2.json"),
        ((30, 1, 0), "No run is clearly the best: 2.json and 1.json cannot be told apart"),
        ((0, 0, 2), "No run is clearly the best: 0.json, 1.json and 2.json cannot be told apart"),
    ],
)
def test_the_best_run_is_named_only_if_it_leads(wrong, headline):
    assert table.headline(compared(*map(failing, wrong)), str) == headline


def test_rates_have_the_same_decimals():
    rates = table.of(compared(failing(12, 500), failing(11, 500), failing(50, 500))).figures[0]
    assert [cell.text for cell in rates.cells] == ["97.6%", "97.8%", "90.0%"]


def test_a_mean_says_how_many_trials_it_lacks():
    priced = report_of(result("a", trial(True, run_of(cost=2)), trial()))
    assert [cell.text for cell in table.of(compared(priced, priced)).figures[-1].cells] == ["2.00, lacking 1 trial"] * 2


def test_a_full_page_keeps_an_outline_and_then_only_the_verdicts(monkeypatch):
    monkeypatch.setattr(size_limit, "FOR_OTHERS", 1000)
    monkeypatch.setattr(size_limit, "FOR_FAILURES", 3000)
    cases = data_of(forms.html(compared(failing(0), failing(40))))["cases"]
    kinds = [content and "isOutline" in content for case in cases for content in [case["trials"][0].get("content")]]
    assert list(dict.fromkeys(kinds)) == [False, True, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.json", "at least two"),
        ("a.json missing.json", "missing.json: cannot be read"),
        ("a.json cut.json", "cut.json: not a whole ci-eval report"),
        ("a.json other.json", "other.json: none of its cases"),
        ("empty.json a.json", "no case of it ran: No key."),
        ("shard1.json shard2.json", "shards of one run"),
        ("a.json a.json --json a.json", "would overwrite"),
        ("a.json a.json --json - --html -", "same place"),
        ("a.json a.json --html .", "it is a folder"),
    ],
)
def test_what_cannot_be_compared(project, arguments, message):
    reports = {"a": failing(0), "other": report_of(result("c0", input_hash="x")), "empty": unevaluated("No key.")}
    for name, report in (reports | {f"shard{n}": failing(0, shard=(n, 2)) for n in (1, 2)}).items():
        project.write(f"{name}.json", b"".join(report_files.render(report)))
    project.write("cut.json", project.read("a.json")[:50])
    outcome = project.cli("compare", *arguments.split())
    assert outcome.code == 2 and message in outcome.stderr


def test_a_run_that_did_not_finish_keeps_its_column():
    columns = compared(failing(0), unevaluated("No key."), failing(0, 10, shard=(1, 2)))
    assert [(column.pass_rate, column.verdict) for column in columns[1:]] == [(None, "unclear"), (1, "unclear")]
    for text in forms.terminal(columns), forms.markdown(columns), forms.html(columns):
        assert "did not finish: No key." in text and "shard 2 of 2" in text and "over the 10 cases" in text


def test_only_fair_trials_of_the_same_input_count():
    def twenty(*trials, **fields):
        return report_of(result("same"), *(result(f"c{n}", *trials, **fields) for n in range(20)))

    first = twenty(trial(), trial())
    assert verdicts(first, twenty(trial(), trial(False)))[1] == "worse"
    assert verdicts(first, twenty(trial(), trial(False, extra=True)))[1] == "unclear"
    assert verdicts(first, twenty(trial(False, outage=True)))[1] == "unclear"
    assert verdicts(first, twenty(trial(False), input_hash="edited"))[1] == "unclear"


def test_the_bar_rises_with_the_number_of_runs():
    assert verdicts(failing(6), failing(0)) == [None, "better"]
    assert verdicts(failing(0), failing(6), failing(0)) == [None, "unclear", "unclear"]
    assert verdicts(failing(0), failing(6), failing(20)) == [None, "worse", "worse"]


@pytest.mark.parametrize(
    ("targets", "names"),
    [
        ([{"chat": "big", "url": "http://a"}, {"chat": "small", "url": "http://b"}], ["big", "small"]),
        ([{"python": "a:b", "env": {"PORT": "1", "MODEL": m}} for m in "xy"], ["x", "y"]),
        ([{"chat": "m", "temperature": t} for t in (0, 0.7)], ["temperature=0", "temperature=0.7"]),
        ([{"chat": "m", "system": letter * 100} for letter in "ab"], ["0.json", "1.json"]),
        ([{"chat": "m", "base_url": f"https://{n}.models.example.com/v1"} for n in "ab"], ["0.json", "1.json"]),
        ([{"chat": "m", "env": {"PORT": n}} for n in "112"], ["0.json", "1.json", "2.json"]),
        ([{"chat": m} for m in "aab"], ["a (0.json)", "a (1.json)", "b"]),
    ],
)
def test_names(targets, names):
    reports = [failing(0, targets={"evals.yaml": {"target": target}}) for target in targets]
    assert runs.names([Source(f"{number}.json", report) for number, report in enumerate(reports)]) == names


def test_the_normal_curve_takes_over_smoothly(monkeypatch):
    leads = [1, -1, 2, -2, 3, -3] * 30 + [1] * 58
    exact = paired.chance_of(leads)
    monkeypatch.setattr(paired, "_MOST_STEPS", 0)
    assert paired.chance_of(leads) == pytest.approx(exact, abs=0.003)


def fixed(number):
    return lambda draw, chance: [draw.random() < chance for _ in range(number)]


def until_a_failure(draw, chance):
    trials = fixed(5)(draw, chance)
    return trials[: trials.index(False) + 1] if False in trials else trials


def own_strengths(draw, chance):
    """As good on the whole, but good at other cases."""
    return fixed(8)(draw, draw.betavariate(0.8, 0.2))


def share_called(first, other, *, others=1, factor=1.0, rounds=1000):
    """How often any run is called better or worse, on 50 cases of which many are flaky."""
    draw, called = random.Random(1), 0
    for _ in range(rounds):
        chances = [draw.betavariate(2, 0.6) for _ in range(50)]
        before = [first(draw, chance) for chance in chances]
        runs = [[other(draw, chance * factor) for chance in chances] for _ in range(others)]
        pairs = combinations([before, *runs], 2)
        called += any(paired.beyond_noise([paired.chance_of(map(paired.lead, *pair)) for pair in pairs]))
    return called / rounds


@pytest.mark.parametrize(
    ("first", "other", "others"),
    [
        pytest.param(fixed(1), fixed(1), 1, id="one trial"),
        pytest.param(fixed(4), fixed(4), 1, id="four trials"),
        pytest.param(fixed(4), fixed(4), 3, id="four runs"),
        pytest.param(fixed(4), fixed(1), 1, id="four trials against one"),
        pytest.param(fixed(5), until_a_failure, 1, id="one run stops early"),
        pytest.param(own_strengths, own_strengths, 1, id="good at other cases"),
    ],
)
def test_false_alarms(first, other, others):
    print(share := share_called(first, other, others=others))
    assert share <= paired.LEVEL


@pytest.mark.parametrize(("trials", "least"), [(1, 0.3), (4, 0.9)])
def test_an_agent_that_is_a_fifth_worse_is_found(trials, least):
    print(share := share_called(fixed(trials), fixed(trials), factor=0.8))
    assert share >= least


@pytest.mark.parametrize(("trials", "factor"), [(1, 1), (1, 0.8), (4, 0.97), (4, 0.8)])
def test_intervals_hold_the_true_figure(trials, factor):
    draw, true_rate, rates, changes = random.Random(1), 2 / 2.6, 0, 0
    for _ in range(1000):
        chances = [draw.betavariate(2, 0.6) for _ in range(50)]
        first, other = ([sum(fixed(trials)(draw, c * by)) / trials for c in chances] for by in (1, factor))
        low, high = paired.rate_interval(sum(first) / 50, 50)
        rates += low <= true_rate <= high
        low, high = paired.change_interval([now - before for before, now in zip(first, other, strict=True)], 1)
        changes += low <= true_rate * (factor - 1) <= high
    print(rates, changes)
    assert min(rates, changes) >= 935
