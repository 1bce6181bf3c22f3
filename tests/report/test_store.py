"""Records wait on disk, and every use of a report still finds them whole."""

import io
import json
import tracemalloc
from pathlib import Path

import pytest
from support.project import OK, case, manifest
from support.reports import before, report_of, result, run_of, trial

from ci_eval import limits
from ci_eval.errors import RunError
from ci_eval.model.answers import Answer
from ci_eval.model.record import ToolCall
from ci_eval.report.merging import merge
from ci_eval.store import report_files
from ci_eval.store.trials import TrialStore

AGENT = """
    import os
    def answer(text):
        call = {"name": "lookup", "result": "FIRST " + os.environ.get("SHOP_KEY", "") + "x" * 9000}
        return {"reply": os.environ.get("REPLY", text), "tool_calls": [call], "cost": 0.5}
"""
TARGET = {"python": "shop:answer"}


def large_report(cases=2, size=9000):
    def run(n):
        return run_of(
            "Where is it?", ToolCall("lookup", result=f"{n} é\n" + "x" * size), cost=0.25, calls_complete=True
        )

    answers = [Answer("key", "url", "request", "judge", body="answer")]
    return report_of(
        *(
            result(
                f"c{n}",
                trial(True, run(n), answers=answers),
                trial(True, run_of("Hi", calls_complete=True)),
                before=before(run(-n)),
            )
            for n in range(cases)
        )
    )


def written(report):
    return b"".join(report_files.render(report))


def test_what_is_written_is_read_and_written_again_unchanged():
    data = written(original := large_report())
    report = report_files.parse(io.BytesIO(data), "r")
    large, old = report.cases[1].trials[0], report.cases[1].before
    assert large.load() == original.cases[1].trials[0].load() and old.run.load().tool_calls[0].result.startswith("-1 é")
    assert (large.run.cost, large.answers[0].role) == (0.25, "judge") and written(report) == data


def test_a_summary_is_no_record():
    assert not hasattr(trial().run, "tool_calls")


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: json.dumps(json.loads(data), indent=2).encode(),
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: data + b"\n\n",
    ],
)
def test_as_people_save_it(saved):
    data = written(large_report())
    assert written(report_files.parse(io.BytesIO(saved(data)), "r")) == data


def test_a_report_that_was_cut_or_added_to_is_refused():
    data = written(large_report(size=3000))
    ends = {*range(0, len(data) - 2, 97), *(place + 1 for place in range(len(data) - 1) if data[place] == 10)}
    for damaged in [*(data[:end] for end in ends), data + data]:
        with pytest.raises(RunError, match="not a whole ci-eval report"):
            report_files.parse(io.BytesIO(damaged), "r")


def test_a_corrupt_run_is_an_error_and_never_evidence():
    data = written(large_report(1)).replace(b'"name":"lookup"', b'"name":7')
    with pytest.raises(RunError, match=r"line 2: Expected `str`, got `int` - at `\$.trials\[0\].run.tool_calls"):
        report_files.parse(io.BytesIO(data), "r")


def test_whatever_is_written_can_be_read_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "REPORT_BYTES", limits.MIB)
    (tmp_path / "r.json").write_bytes(written(large_report(100, 100_000)))
    tracemalloc.start()
    report = report_files.read(tmp_path / "r.json")
    size = sum(map(len, report_files.render(report)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size > 20_000_000 and peak < size / 8


def test_a_report_that_is_given_twice_counts_once():
    data = written(large_report())
    assert len(merge([report_files.parse(io.BytesIO(data), "r") for _ in range(2)]).cases) == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_with_no_room_on_disk_a_trial_stays_in_memory():
    whole = large_report().cases[0].trials[0].load()
    with open("/dev/full", "r+b", buffering=0) as full:
        assert TrialStore(full).add(whole).load() == whole


def test_large_runs_through_a_baselines_life(project):
    project.write("shop.py", AGENT)
    talk = {"id": "talk", "turns": [{"input": "a"}, {"input": "ok"}], "checks": [OK]}
    suite = manifest(case("a", "ok", OK), talk, target=TARGET, pass_rate="baseline")
    assert project.check(suite, "--as-baseline", report="base.json").report["summary"]["agent_calls"] == 12

    suite["checks"] = [{"tool_called": "lookup", "result": {"$contains": "FIRST"}}]
    regraded = project.check(suite, "--baseline", "base.json").cases["a"]
    assert regraded["regraded"] and regraded["before"]["passes"] == 4
    assert len(regraded["before"]["run"]["tool_calls"][0]["result"]) > 9000
    assert project.check(suite, "--replay", "base.json").verdicts == {"a": "passed", "talk": "passed"}

    outputs = "--html", "r.html", "--markdown", "r.md", "--junit", "r.xml", "-v"
    broken = project.check(suite, "--baseline", "base.json", *outputs, env={"REPLY": "WRONG"})
    assert broken.code == 1 and "FIRST" in broken.output and "FIRST" in project.read("r.html")
    assert "lookup" in project.read("r.md") and "lookup" in project.read("r.xml")


def test_a_secret_in_a_large_run_is_masked(project):
    project.write("shop.py", AGENT)
    project.write("evals.yaml", manifest(case("a", "ok", {"exact": "no"}), target=TARGET))
    env = {"SHOP_KEY": "LEAK12345678"}
    shown = project.cli("check", "-v", "--html", "r.html", env=env).output
    assert project.check(env=env).cases["a"]["trials"][0]["masked"]
    assert "FIRST" in shown and "LEAK" not in shown + project.read("r.html") + project.read("report.json")
