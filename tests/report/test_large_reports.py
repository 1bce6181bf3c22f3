"""Records are on disk: a renderer reads only those that it shows, and the page stays small."""

import tracemalloc

import msgspec
import pytest
from support.reports import data_of, gate, report_of, result, run_of, trial

from ci_eval.model.record import ToolCall, TrialRecord
from ci_eval.model.results import Before, TrialSummary
from ci_eval.model.summaries import RecordSummary
from ci_eval.report import html, markdown, terminal
from ci_eval.report.page import size_limit

reads = []


class Text:
    def read(self):
        reads.append(self)
        calls = [ToolCall("search", {"page": n}, result=f"{n:<1650}") for n in range(30)]
        return msgspec.json.encode(run_of("the question", *calls, "the answer"))


RECORD = RecordSummary.of(TrialRecord(), Text())


def stored(id, *outcomes, **fields):
    trials = [TrialSummary("passed" if passed else "failed", RECORD, [gate(passed)]) for passed in outcomes]
    return result(id, *trials, **fields)


@pytest.fixture(autouse=True)
def no_reads_yet():
    reads.clear()


def whole_trials(case):
    return [name for name, shown in case["trials"].items() if "isOutline" not in shown.get("content", {"isOutline"})]


def test_a_thousand_failing_cases_fit():
    report = report_of(*(stored(f"c{n}", False, False, False, False) for n in range(1000)))
    tracemalloc.start()
    page = html.render(report)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    data = data_of(page)
    whole = sum(len(whole_trials(case)) for case in data["cases"])
    assert len(page.encode()) < 25_000_000 and peak < 200_000_000 and len(reads) < 1100
    assert f"holds {whole} of the 4,000 trials, and an outline of {1000 - whole} others" in data["leftOut"]
    assert [event["text"] for event in data["cases"][-1]["trials"]["1"]["content"]["events"]] == [
        "the question",
        "the answer",
    ]


def test_failed_and_flaky_trials_come_first_with_a_passing_one():
    cases = [stored(f"c{n}", True, True, True, True) for n in range(998)]
    cases.append(stored("flaky", True, True, False, False, verdict="warned"))
    cases.append(stored("broken", False, False, before=Before("broken", 4, 4, RECORD, 0), change="broken"))
    broken, flaky, *rest = data_of(html.render(report_of(*cases)))["cases"]
    assert (whole_trials(broken), whole_trials(flaky)) == (["1", "2", "base"], ["1", "3", "4"])
    assert (flaky["opens"], flaky["beside"], whole_trials(rest[-1])) == ("3", "1", [])


def test_one_huge_trial_keeps_out_no_other(monkeypatch):
    monkeypatch.setattr(size_limit, "FOR_FAILURES", 100_000)
    monkeypatch.setattr(size_limit, "FOR_OTHERS", 100_000)
    # Escaping makes it six times as large.
    huge = result("huge", trial(False, run_of("q", "<" * 20_000)))
    cases = data_of(html.render(report_of(huge, result("small", trial(False)))))["cases"]
    assert list(map(whole_trials, cases)) == [[], ["1"]]


@pytest.mark.parametrize("render", [terminal.render, markdown.render])
def test_text_reports_read_only_what_they_show(render):
    base = Before("a", 4, 4, RECORD, 0)
    cases = [stored(f"c{n}", n > 1, n > 1, before=base, change="broken" if n < 2 else "same") for n in range(100)]
    assert render(report_of(*cases)).count("the answer") == len(reads) == 4
