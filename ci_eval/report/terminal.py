"""The report for a terminal or a CI log: what failed first, and the verdict last."""

from itertools import groupby

from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING, CaseResult, TrialSummary
from ci_eval.report import digest
from ci_eval.report.escaping import one_line
from ci_eval.report.terminal_trial import Lines, show_baseline, show_run
from ci_eval.text.wording import count, listed

_MARKS = {"passed": ("✓", "green"), "warned": ("!", "yellow"), "failed": ("✗", "red"), "errored": ("✗", "red")}
_DIFF_COLOURS = {"-": "red", "+": "green"}


def render(report: Report, *, verbose: bool = False) -> str:
    """With colour codes, which click removes where they do not belong."""
    out = Lines(verbose)
    _Cases(out).show(report)
    _suite_edits(out, report)
    _asked_again(out, report)
    _checks(out, digest.scores(report))
    _differences(out, report)
    _breakages(out, report)
    out.add()
    _ending(out, report)
    return out.text()


class _Cases:
    def __init__(self, out: Lines) -> None:
        self.out = out
        # The frames of each crash shown so far, and the case under which they stand.
        self.crashes: dict[str, str] = {}

    def show(self, report: Report) -> None:
        groups = digest.grouped(report)
        if groups.broken:
            self.section(digest.broken_title(report, "Failed"), groups.broken, evidence=True)
        self.section("New or edited, and failing", groups.unproven, evidence=True)
        self.section("Failing, but not confirmed", groups.unconfirmed)
        self.section("Mended", groups.mended)
        self.section("Failing on both sides", groups.still_failing, evidence=True)
        self.section("Failures that were tolerated", groups.tolerated)
        self.section("Soft misses", groups.soft_misses)
        self.section("Unfinished", groups.unfinished)
        self.section("Skipped", groups.skipped)
        if len(groups.passed) <= self.out.most:
            self.section("Passed" if report.has_gates else "Scored", groups.passed)

    def section(self, title: str, cases: list[CaseResult], *, evidence: bool = False) -> None:
        if not cases:
            return
        out = self.out
        out.heading(f"{title} ({len(cases):,})")
        kinds = [[case] for case in cases] if out.verbose else digest.alike(cases)
        for case, *others in kinds[: out.most]:
            self.case(case, evidence=evidence and case.verdict in BLOCKING)
            if others:
                ids = listed((one_line(other.id) for other in others), out.most)
                out.add(f"  ✗ {len(others):,} more fail in the same way (-v shows them all): {ids}", fg="red")
        if left := sum(map(len, kinds[out.most :])):
            out.add(f"  and {left:,} more (-v shows them all)", dim=True)

    def case(self, case: CaseResult, *, evidence: bool) -> None:
        out, trial = self.out, case.telling_trial
        mark, colour = _MARKS.get(case.verdict, ("-", None))
        place = f"  ({case.row or f'{case.file}:{case.line}'})" if case.verdict in BLOCKING else ""
        reason = "" if case.verdict == "passed" and len(case.trials) == 1 else f": {one_line(case.reason)}"
        out.add(f"  {mark} {one_line(case.id)}{reason}{place}", fg=colour)
        for finding in digest.findings(trial):
            message = finding.message.replace("\n", "\n           │ ")
            out.add(f"    {one_line(finding.title)}: {message}", bold=finding.blocks and evidence)
        for remark in digest.remarks(trial):
            out.add(f"    {one_line(remark)}", dim=True)
        if trial and (evidence or out.verbose):
            self.evidence(case, trial)
        elif trial and trial.run.error and not trial.passed:
            self.crash(case, digest.frames_of(trial.run.load()))

    def evidence(self, case: CaseResult, trial: TrialSummary) -> None:
        record = trial.run.load()
        self.crash(case, digest.frames_of(record))
        show_run(self.out, record)
        if case.before and digest.shows_baseline(case):
            show_baseline(self.out, case.before.run.load())
        self.out.add()

    def crash(self, case: CaseResult, frames: str) -> None:
        if frames in self.crashes:
            self.out.field("raised", f"at the same place as in {one_line(self.crashes[frames])}", dim=True)
        elif frames:
            self.crashes[frames] = case.id
            self.out.whole_field("raised", frames)


def _suite_edits(out: Lines, report: Report) -> None:
    edits = digest.case_edits(report)
    lines = [f"{title}: {listed(map(one_line, ids), out.most)}" for title, ids in digest.suite_edits(report)]
    lines += [f"In {listed(map(one_line, ids), 5)}: {one_line(edit)}" for edit, ids in edits[: out.most]]
    lines += [f"and {count(len(edits) - out.most, 'more edit')} (-v shows them all)"] if edits[out.most :] else []
    if lines:
        out.heading("Changes to the suite")
    for line in lines:
        out.add(f"  {line}")


def _differences(out: Lines, report: Report) -> None:
    if edits := digest.other_differences(report):
        out.heading(f"What {'else ' if report.causes else ''}changed for the model")
    for (where, untested), here in groupby(edits[: out.most], lambda e: (e.where, digest.untested_reason(report, e))):
        out.add(f"  {one_line(where)}" + (f" (untested: {one_line(untested)})" if untested else ""))
        _diff(out, [line for edit in here for line in digest.diff_lines(edit, out.width)])
    if edits[out.most :]:
        out.add(f"  and {len(edits) - out.most:,} more (-v shows them all)", dim=True)
    if edits and digest.could_blame(report):
        out.add("  --blame finds which of these broke a case.", dim=True)


def _breakages(out: Lines, report: Report) -> None:
    breakages, notes = digest.breakages(report), report.blame.notes if report.blame else []
    if breakages or notes:
        out.heading("Which edit broke it")
    for breakage in breakages:
        out.add(f"  {one_line(breakage.sentence)}", bold=True)
        _diff(out, [line for cause in breakage.causes for line in digest.diff_lines(cause, out.width)])
    for note in notes:
        out.add(f"  {one_line(note)}")


def _diff(out: Lines, lines: list[str]) -> None:
    for line in lines:
        out.add(f"    {line}", fg=_DIFF_COLOURS.get(line[:1]))


def _asked_again(out: Lines, report: Report) -> None:
    causes, others = digest.asked_again(report)
    if causes:
        out.heading("Why the model was asked again")
    for cause in causes:
        ids = listed(map(one_line, cause.ids), 3)
        out.add(f"  {count(len(cause.ids), 'case')} ({ids}): {digest.shortened(one_line(cause.sentence), out.width)}")
        _diff(out, digest.shortened(cause.diff, out.width * 5).splitlines())
    if others:
        out.add(f"  and {count(others, 'case')} for other reasons, which the JSON report has", dim=True)


def _checks(out: Lines, scores: list[digest.Score]) -> None:
    if not scores:
        return
    shown = digest.foremost(scores, out.most)
    out.heading("Checks")
    width = max(len(one_line(score.title)) for score in shown)
    for score in shown:
        figures = f"{score.severity}  {score.passed:,}/{score.total:,}  {digest.score_text(score)}"
        out.add(f"  {one_line(score.title):<{width}}  {figures}".rstrip())
    if len(scores) > len(shown):
        out.add(f"  and {len(scores) - len(shown):,} more (-v shows them all)", dim=True)


def _ending(out: Lines, report: Report) -> None:
    if costs := digest.costs(report):
        out.add(" · ".join(f"{name}: {value}" for name, value in costs), dim=True)
    if report.comparison:
        out.add(f"Compared with {report.comparison.baseline}. {digest.trend(report) or ''}".rstrip())
    for note in digest.notes(report):
        out.add(one_line(note))
    if tools := digest.new_untested_tools(report):
        out.add(f"{digest.untested_title(report)}: {listed(map(one_line, tools), out.most)}", fg="yellow")
    if rerun := digest.rerun_here(report):
        out.add(f"{rerun.advice}: {rerun.command}", dim=True)
    if report.error:
        out.add(report.error, fg="red")
    out.add(digest.headline(report), fg=_MARKS[digest.tone(report)][1], bold=True)
