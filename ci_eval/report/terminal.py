"""The report for a terminal or a CI log: what failed first, and the verdict last."""

import sys
from typing import Any

import click

from ci_eval.model.results import BLOCKING, CaseResult, Report
from ci_eval.model.run import Run
from ci_eval.report import digest
from ci_eval.report.escaping import for_log, one_line
from ci_eval.text import jsontext
from ci_eval.text.wording import listed

_MARKS = {"passed": ("✓", "green"), "warned": ("!", "yellow"), "failed": ("✗", "red"), "errored": ("✗", "red")}


class _Page:
    def __init__(self, verbose: bool) -> None:
        self.lines: list[str] = []
        self.verbose = verbose
        self.most, self.width = (sys.maxsize, 20_000) if verbose else (20, 400)

    def add(self, text: str = "", **style: Any) -> None:
        text = for_log(text)
        self.lines.append(click.style(text, **style) if style else text)

    def field(self, name: str, text: str, **style: Any) -> None:
        first, *rest = digest.shortened(text, self.width).strip("\n").split("\n")
        self.add(f"    {name + ':':<8} {first}".rstrip(), **style)
        for line in rest:
            self.add(f"           │ {line}".rstrip(), **style)

    def heading(self, text: str) -> None:
        self.add()
        self.add(text, bold=True)

    def case(self, case: CaseResult, *, evidence: bool) -> None:
        mark, colour = _MARKS.get(case.verdict, ("-", None))
        place = f"  ({case.row or f'{case.file}:{case.line}'})" if case.verdict in BLOCKING else ""
        reason = "" if case.verdict == "passed" and len(case.trials) == 1 else f": {one_line(case.reason)}"
        self.add(f"  {mark} {one_line(case.id)}{reason}{place}", fg=colour)
        trial = case.telling_trial
        for finding in digest.findings(trial):
            message = finding.message.replace("\n", "\n           │ ")
            self.add(f"    {one_line(finding.title)}: {message}", bold=finding.blocks and evidence)
        for remark in digest.remarks(trial):
            self.add(f"    {one_line(remark)}", dim=True)
        if trial and (evidence or self.verbose):
            self.run(trial.run)
            if case.before and case.change != "same":
                self.add("    On the base branch:", dim=True)
                self.answer(case.before.run, dim=True)
            self.add()

    def run(self, run: Run) -> None:
        for turn in run.each_turn:
            self.field("input", jsontext.as_text(turn.input))
            self.answer(turn)
            if turn.log:
                self.field(
                    "printed",
                    turn.log if self.verbose else "\n".join(turn.log[-self.width :].split("\n")[-8:]),
                    dim=True,
                )

    def answer(self, run: Run, **style: Any) -> None:
        for text in digest.said_earlier(run)[-self.most :]:
            self.field("said", text, **style)
        if run.reply or not run.crashed:
            self.field("reply", run.reply, **style)
        calls = [one_line(digest.call_text(call, self.width // 4)) for call in run.tool_calls[: self.most]]
        if len(run.tool_calls) > self.most:
            calls.append(f"and {len(run.tool_calls) - self.most:,} more")
        if not calls and not run.crashed:
            calls.append(digest.no_calls(run))
        for index, call in enumerate(calls):
            self.add(f"    {'' if index else 'calls:':<8} {call}", **style)

    def section(self, title: str, cases: list[CaseResult], *, evidence: bool = False) -> None:
        if not cases:
            return
        self.heading(f"{title} ({len(cases):,})")
        for case in cases[: self.most]:
            self.case(case, evidence=evidence and case.verdict in BLOCKING)
        if len(cases) > self.most:
            self.add(f"  and {len(cases) - self.most:,} more (-v shows them all)", dim=True)


def render(report: Report, *, verbose: bool = False) -> str:
    """With colour codes, which click removes where they do not belong."""
    page, groups = _Page(verbose), digest.grouped(report)
    page.section("Newly broken" if report.comparison else "Failed", groups.broken, evidence=True)
    page.section("New or edited, and failing", groups.unproven, evidence=True)
    page.section("Failing, but not confirmed", groups.unconfirmed)
    page.section("Mended", groups.mended)
    page.section("Failing on both sides", groups.still_failing, evidence=True)
    page.section("Failures that were tolerated", groups.tolerated)
    page.section("Soft misses", groups.soft_misses)
    page.section("Skipped", groups.skipped)
    if verbose or len(groups.passed) <= page.most:
        page.section("Passed" if report.has_gates else "Scored", groups.passed)
    if edits := digest.suite_edits(report):
        page.heading("Changes to the suite")
        for title, ids in edits:
            page.add(f"  {title}: {listed(map(one_line, ids), page.most)}")
    if scores := digest.scores(report)[: page.most]:
        page.heading("Checks")
        width = max(len(one_line(score.title)) for score in scores)
        for score in scores:
            figures = f"{score.severity}  {score.passed:,}/{score.total:,}  {digest.score_text(score)}"
            page.add(f"  {one_line(score.title):<{width}}  {figures}".rstrip())
    page.add()
    if costs := digest.costs(report):
        page.add(" · ".join(f"{name}: {value}" for name, value in costs), dim=True)
    if report.comparison:
        page.add(f"Compared with {report.comparison.baseline}. {digest.trend(report) or ''}".rstrip())
    for note in digest.notes(report):
        page.add(note)
    if command := digest.rerun_command(report):
        page.add(f"Run the failures again: {command}", dim=True)
    if report.error:
        page.add(report.error, fg="red")
    page.add(digest.headline(report), fg="green" if report.passed else "red", bold=True)
    return "\n".join(page.lines).lstrip("\n").replace("\n\n\n", "\n\n")
