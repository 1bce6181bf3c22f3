"""A comparison as a page, in which each case that differs has a trial from each run."""

from typing import Any

from msgspec import Raw

from ci_eval.report.compare import findings, table
from ci_eval.report.compare.findings import CaseKey, Column, Draws
from ci_eval.report.page import document, size_limit, trials
from ci_eval.report.page.cases import keys_of
from ci_eval.text.wording import count


def render(columns: list[Column]) -> str:
    shown, keys = table.of(columns), findings.differing(columns)
    cases, size = [], 0
    for key, row, link in zip(keys, shown.cases, keys_of(key[0] for key in keys), strict=True):
        found = Raw(document.encode(_trials(columns, key, size)))
        # One huge case must not fill the page.
        if size + len(found) > size_limit.FOR_FAILURES:
            found = Raw(document.encode(_trials(columns, key, size + len(found))))
        size += len(found)
        cases.append({"id": row.title, "key": link, "cells": row.cells, "trials": found})
    data = {
        "headline": table.headline(columns, str),
        "lead": table.lead(columns, str),
        "explanation": table.EXPLANATION,
        "cautions": shown.cautions,
        "names": shown.names,
        "figures": shown.figures,
        "casesTitle": shown.cases_title,
        "cases": cases,
    }
    return document.build(["compare.js"], data)


def _trials(columns: list[Column], key: CaseKey, page_size: int) -> list[dict[str, Any]]:
    runs = [(column.name, column.cases[key]) for column in columns if key in column.cases]
    best = max(draws.rate for _, draws in runs)
    return [{"title": name, **_trial(draws, draws.rate == best, page_size)} for name, draws in runs]


def _trial(draws: Draws, is_best: bool, page_size: int) -> dict[str, Any]:
    """One that passed from the runs that did best, and one that failed from the others."""
    trial = next(trial for trial in draws.trials if trial.passed == is_best)
    shown: dict[str, Any] = {"verdict": trial.verdict}
    if draws.trials[1:]:
        shown["about"] = f"The case passed {sum(draws.passed):,} of {count(len(draws.trials), 'trial')} in this run"
    if page_size < size_limit.FOR_FAILURES:
        describe = trials.whole if page_size < size_limit.FOR_OTHERS else trials.outline
        shown["content"] = describe(trial.run.load(), trial.checks)
    return shown
