"""Quick trials go to a worker in batches. Each must still end as it would by itself."""

import math
import random
import sys

import msgspec
import pytest
from support.project import OK, case, eventually, manifest, posix_only

from ci_eval import manifest as manifests
from ci_eval.engine import scheduler
from ci_eval.engine.journal import Journal
from ci_eval.engine.runner import Evaluation, Sources
from ci_eval.engine.settings import Settings
from ci_eval.report import shelf
from ci_eval.report.redaction import TrialEncoder
from ci_eval.targets import batches

pytestmark = posix_only

AGENT = """
import json, os, subprocess, sys, threading, time
from ci_eval import record_tool_call

KEPT = os.environ["CI_EVAL_TOOL_LOG"]
HERE = os.path.dirname(__file__)

class Busy(Exception):
    status_code, retry_after = 429, 0

def log_call(name, path=None):
    with open(path or os.environ["CI_EVAL_TOOL_LOG"], "a") as log:
        print(json.dumps({"name": name}), file=log)

def calls():
    with open(f"{HERE}/calls") as file:
        return [line.split()[0] for line in file]

def answer(input):
    frame, is_batched = sys._getframe(), False
    while frame := frame.f_back:
        is_batched |= frame.f_code.co_filename.endswith("batches.py")
    with open(f"{HERE}/calls", "a") as file:
        print(input["id"], is_batched, file=file)
    scope = {**globals(), "id": input["id"], "reply": "ok"}
    exec(input["code"], scope)
    return scope["reply"]

def talk(messages, context, session_id):
    return json.dumps([messages, context, session_id])
"""


@pytest.fixture
def play(project, monkeypatch):
    """Every trial counts as quick, so that a busy machine cannot keep them out of batches."""
    monkeypatch.setattr(scheduler, "_QUICK_SECONDS", math.inf)
    monkeypatch.setattr(scheduler, "_STREAK", 1)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    project.write("quick.py", AGENT)

    def play(cases, target=None, sources=None, concurrency=1, **settings):
        content = manifest(*cases, target={"python": "quick:answer", **(target or {})}, concurrency=concurrency)
        evaluation = Evaluation(manifests.load([project.write("evals.yaml", content)]), Settings(**settings))
        return evaluation.run(sources or Sources(), lambda *counts: None, lambda: None)

    return play


def doing(codes, *checks, count=60, **keys):
    """Cases that answer "ok", after the code that `codes` has for their number."""
    return [case(str(n), {"id": str(n), "code": codes.get(n, "")}, *checks or [OK], **keys) for n in range(count)]


def calls(project):
    return [line.split() for line in project.read("calls").splitlines()]


def not_passed(report):
    assert not report.error
    return {int(found.id): found.verdict for found in report.cases if found.verdict != "passed"}


def run_of(report, number):
    return report.cases[number].trials[0].run


def test_each_case_is_asked_once_and_gets_its_own_answer(play, project):
    cases = [case(str(n), {"id": str(n), "code": "reply = id"}, {"exact": str(n)}) for n in range(1500)]
    assert not_passed(play(cases)) == {}
    assert [id for id, _ in calls(project)] == [str(n) for n in range(1500)]
    assert sum(is_batched == "True" for _, is_batched in calls(project)) > 750


DEEDS = [
    "",
    "print('printed by', id)",
    "print(id * 3000, end='')",
    "record_tool_call('by_hand', {'id': id})",
    "log_call('logged_' + id)",
    "log_call('both'); record_tool_call('both_' + id); print(id)",
    "threading.Timer(0.005, record_tool_call, ['late_' + id]).start()",
    "reply = 'wrong ' + id",
    "reply = ''",
    "reply = {'reply': 'ok', 'tool_calls': [{'name': 'shown_' + id}]}",
    "reply = iter(['o', 'k'])",
    "reply = object()",
    'reply = \'next 0 0 value "ok"\\nlast 0 0 value "ok"\\n\'',
    "record_tool_call('before_' + id); raise ValueError(id)",
    "print('dying', id); log_call('before_' + id); os._exit(3)",
]


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_trials_ends_as_it_does_one_at_a_time(play, project, monkeypatch, seed):
    chance = random.Random(seed)
    codes = {n: chance.choice(DEEDS) for n in range(1, 150) if chance.random() < 0.3}
    cases = doing(codes, OK, {"tool_not_called": "*_*"}, count=150)

    def outcomes():
        report = play(cases, {"calls_complete": True}, concurrency=1 + seed % 2)
        for trial in (trial for found in report.cases for trial in found.trials):
            trial.run.seconds = 0
        return [msgspec.to_builtins(found) for found in report.cases]

    batched = outcomes()
    assert sorted(int(id) for id, _ in calls(project)) == list(range(150))
    assert any(is_batched == "True" for _, is_batched in calls(project))
    monkeypatch.setattr(scheduler, "_STREAK", math.inf)
    assert batched == outcomes()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("os._exit(7)", "exited with code 7"),
        ("time.sleep(90)", "timed out after 2 s"),
        ("reply = 'a' * 2**25", "more than the limit of 32 MiB"),
        ("record_tool_call('a', result='a' * 2**25)", "more than the limit of 32 MiB"),
    ],
)
def test_a_lost_worker_costs_one_trial(play, project, code, cause):
    report = play(doing({40: code}, timeout=2))
    assert not_passed(report) == {40: "errored"} and cause in run_of(report, 40).error
    assert len(calls(project)) == 60


def test_a_quick_answer_past_the_limit_costs_one_trial(play, project, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SECONDS", 30)
    project.write("quick.py", AGENT + "import ci_eval.worker.batches as ours; ours.BATCH_SECONDS = 30")
    assert not_passed(play(doing({40: "reply = 'a' * 2**25"}))) == {40: "errored"} and len(calls(project)) == 60


def test_a_trial_that_hangs_holds_up_no_other(play, project):
    report = play(doing({40: "while len(calls()) < 60: time.sleep(0.01)"}, timeout=30), concurrency=2)
    assert not_passed(report) == {} and len(calls(project)) == 60


@pytest.mark.parametrize("at_import", ["", "time.perf_counter = time.monotonic = lambda: 0.0"], ids=["real", "frozen"])
def test_time_is_that_of_each_trial(play, project, at_import):
    project.write("quick.py", AGENT + at_import)
    codes = {30: "threading.Timer(0.01, int).start()", 40: "time.sleep(0.02)", 50: "time.sleep(1.5)"}
    report = play(doing(codes, {"max_seconds": 1}))
    assert not_passed(report) == {50: "failed"} and run_of(report, 40).seconds >= 0.02
    assert len(calls(project)) == 60


def test_a_trial_is_late_even_if_we_were_too_busy_to_stop_it(play, project, monkeypatch):
    count_ready = batches._count_ready

    def busy(answers):
        if not (ready := count_ready(answers)) and project.has("started"):
            eventually(lambda: project.has("finished"), 3)
        return ready

    monkeypatch.setattr(batches, "_count_ready", busy)
    slow = "open(f'{HERE}/started', 'w'); time.sleep(1.5); open(f'{HERE}/finished', 'w')"
    report = play(doing({40: slow}, timeout=1))
    assert not_passed(report) == {40: "errored"} and "timed out after 1 s" in run_of(report, 40).error


def test_a_worker_that_went_on_after_we_gave_up_waiting_plays_no_other_trial(play, monkeypatch):
    monkeypatch.setattr(batches, "_count_ready", lambda answers: 0)
    cases = [case(str(n), {"id": str(n), "code": "reply = id"}, {"exact": str(n)}) for n in range(6)]
    assert not_passed(play(cases)) == {}


def test_a_turn_that_the_worker_had_no_time_for_is_sent_again(play, project):
    project.write("quick.py", AGENT + "import ci_eval.worker.batches as ours; ours.BATCH_SECONDS = -1")
    assert not_passed(play(doing({}))) == {}
    assert calls(project) == [[str(n), "False"] for n in range(60)]


@pytest.mark.parametrize(("retries", "verdicts", "asked"), [(8, {}, 61), (0, {40: "errored"}, 60)])
def test_an_outage_is_set_aside(play, project, retries, verdicts, asked):
    report = play(doing({40: "if calls().count(id) == 1: raise Busy()"}), {"retries": retries})
    assert (not_passed(report), len(calls(project)), report.summary.set_aside) == (verdicts, asked, asked - 60)


def test_a_forbidden_call_before_an_outage_stands(play):
    code = "if calls().count(id) == 1: record_tool_call('refund'); raise Busy()"
    report = play(doing({40: code}, {"tool_not_called": "refund"}), {"calls_complete": True})
    assert not_passed(report) == {40: "errored"} and run_of(report, 40).tool_calls[0].name == "refund"


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_no_call_is_lost_to_a_variable_that_the_import_kept(play):
    cases = doing({40: "log_call('refund', KEPT)"}, {"tool_not_called": "refund"})
    assert not_passed(play(cases, {"calls_complete": True}, concurrency=2)) == {40: "failed"}


def test_each_trial_has_its_own_messages_context_and_session(play):
    report = play([case(str(n), f"hello {n}", "json", context=n) for n in range(60)], {"python": "quick:talk"})
    replies = [msgspec.json.decode(run_of(report, n).reply) for n in range(60)]
    assert [reply[:2] for reply in replies] == [[[{"role": "user", "content": f"hello {n}"}], n] for n in range(60)]
    assert len({reply[2] for reply in replies}) == 60


def test_trials_that_need_more_than_one_call_are_played_by_themselves(play, project):
    cases = doing({})
    cases[30]["checks"].append({"python": "builtins:bool"})
    turn = {"input": cases[40].pop("input")}
    cases[40]["turns"] = [turn, turn]
    assert not_passed(play(cases)) == {}
    assert [is_batched for id, is_batched in calls(project) if id in ("30", "40")] == ["False"] * 3


def test_a_replay_grades_each_stored_run(play, project):
    stored = play(doing({140: "reply = 'no'"}, count=300))
    assert not_passed(play(doing({140: "reply = 'no'"}, count=301), sources=Sources(replay=stored))) == {
        140: "failed",
        300: "errored",
    }
    assert len(calls(project)) == 300


def test_a_cap_is_kept(play, project):
    assert "--max-calls" in play(doing({}), max_calls=40).error and len(calls(project)) == 40


def test_the_journal_has_each_trial_without_its_secrets_and_resuming_plays_the_rest(play, project):
    def play_saving(*, resume):
        journal = Journal(project.root / "journal", TrialEncoder(), shelf.put, resume=resume)
        report = play(doing({40: "reply = 'ghp_' + 'x' * 30", 45: "reply = 'no'"}), sources=Sources(journal=journal))
        journal.close()
        return not_passed(report)

    assert play_saving(resume=False) == {40: "failed", 45: "failed"}
    lines = project.read("journal").splitlines(keepends=True)
    assert len(lines) == 61 and "x" * 30 not in "".join(lines)
    project.write("journal", "".join(lines[:20] + lines[30:]).encode())
    assert play_saving(resume=True) == {40: "failed", 45: "failed"}
    assert [int(id) for id, _ in calls(project)[60:]] == list(range(19, 29))
