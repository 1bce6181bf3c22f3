"""Reports made by hand, for the tests of what people read."""

import json
import re

from ci_eval.model.record import Entry, ToolCall, TrialRecord
from ci_eval.model.report import VERSION, Report, summarise
from ci_eval.model.results import BLOCKING, Before, CaseResult, CheckResult, Trial
from ci_eval.report import html, markdown, terminal
from ci_eval.store.trials import temporary


def run_of(*events, **fields):
    """Texts are the user's and the agent's in turn, beginning with the user's."""
    transcript, calls, texts = [], [], []
    for event in events or ("question", "answer"):
        if isinstance(event, ToolCall):
            transcript.append(Entry("tool", call=len(calls)))
            calls.append(event)
        elif isinstance(event, str):
            transcript.append(Entry("assistant" if len(texts) % 2 else "user", event))
            texts.append(event)
        else:
            transcript.append(event)
    reply = texts[-1] if texts[1:] else ""
    return TrialRecord(input=texts[0], reply=reply, transcript=tuple(transcript), tool_calls=tuple(calls), **fields)


def gate(passed, label=None, message="", **fields):
    return CheckResult("exact", "gate", passed, float(passed), message, label=label, **fields)


def soft(score, label="tone"):
    return CheckResult("similarity", "soft", True, score, "", label=label)


def stored(whole):
    return temporary().add_unmasked(whole)


def trial(passed=True, run=None, *checks, **fields):
    return stored(Trial("passed" if passed else "failed", run or run_of(), list(checks or [gate(passed)]), **fields))


def result(id, *trials, verdict=None, **fields):
    trials = list(trials or [trial()])
    verdict = verdict or ("passed" if all(each.passed for each in trials) else "failed")
    return CaseResult(id, verdict, "A reason", "evals.yaml", 1, trials, **fields)


def before(run=None, passes=4, **fields):
    return Before("a", passes, 4, temporary().add_record(run or run_of()), 0.0, **fields)


def report_of(*cases, **fields):
    passed = not fields.get("error") and not any(case.verdict in BLOCKING for case in cases)
    return Report(version=VERSION, passed=passed, summary=summarise(cases, len(cases)), cases=list(cases), **fields)


def in_terminal(report, **options):
    return re.sub(r"\x1b\[\d+m", "", terminal.render(report, **options))


def data_of(page):
    return json.loads(re.search(r'(?s)type="application/json">(.*?)</script', page)[1])


def everywhere(report):
    """The text of the terminal's report, of the comment and of the page's data."""
    return in_terminal(report), markdown.render(report), json.dumps(data_of(html.render(report)), ensure_ascii=False)
