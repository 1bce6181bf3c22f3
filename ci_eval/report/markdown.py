"""The report as Markdown, for the pull request comment and the job summary."""

from collections.abc import Sequence

from ci_eval.model.record import TrialRecord
from ci_eval.model.results import BLOCKING, CaseResult, Report
from ci_eval.report import digest
from ci_eval.report.digest import shortened
from ci_eval.report.escaping import code, fence, prose, table
from ci_eval.text import jsontext
from ci_eval.text.wording import count

# Cases shown in full, rows in a table, and characters in a cell. Each level is tried until the page fits.
_LEVELS = (20, 500, 400), (10, 100, 300), (10, 30, 240), (5, 15, 160), (2, 6, 80), (0, 2, 40), (0, 0, 20)
_OPEN_CASES, _OPEN_ROWS = 3, 10
_MOST_TURNS, _MOST_CHANGES = 6, 8
_MARKS = {"passed": "✅", "warned": "⚠️", "failed": "❌"}


def render(report: Report, *, limit: int = 1_000_000, footer: str = "") -> str:
    """At most `limit` bytes. Detail is dropped in whole pieces, so no fence or table is left open."""
    groups, scores, costs = digest.grouped(report), digest.scores(report), digest.costs(report)
    for level in _LEVELS:
        text = "\n\n".join(filter(None, [*_Page(report, *level).parts(groups, scores, costs), footer])) + "\n"
        if len(text.encode()) <= limit:
            return text
    return _headline(report) + "\n"


def _headline(report: Report) -> str:
    details = " ".join(f"{sentence}." for sentence in digest.details(report))
    return f"### {_MARKS[digest.tone(report)]} {digest.verdict(report)}\n{details}".rstrip()


def _folded(summary: str, *parts: str) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *filter(None, parts), "</details>"])


class _Page:
    def __init__(self, report: Report, full: int, rows: int, width: int) -> None:
        self.report, self.full, self.rows, self.width = report, full, rows, width
        # The frames of each crash shown so far, and the case under which they stand.
        self.crashes: dict[str, str] = {}

    def code(self, text: str, share: float = 1) -> str:
        return code(shortened(text, int(self.width * share)))

    def prose(self, text: str) -> str:
        return prose(shortened(text, self.width))

    def parts(self, groups: digest.Groups, scores: list[digest.Score], costs: list[tuple[str, str]]) -> list[str]:
        report = self.report
        parts = [_headline(report), digest.trend(report) or ""]
        if report.error:
            parts.append(fence(shortened(report.error, self.width * 20)))
        parts += [f"> {prose(shortened(note, 400))}" for note in digest.notes(report)[:5]]
        parts += self.failures(digest.broken_title(report, "Failed gates"), groups.broken)
        parts += self.failures("New or edited, and failing", groups.unproven)
        parts += self.section("Failing, but not confirmed", groups.unconfirmed)
        parts += self.section("Mended", groups.mended)
        if any(case.verdict in BLOCKING for case in groups.still_failing):
            parts += self.section("Failing on both sides", groups.still_failing)
        else:
            parts.append(self.folded("failing on both sides", groups.still_failing))
        if edits := digest.suite_edits(report):
            parts += ["#### Changes to the suite", "\n".join(f"- **{title}:** {self.ids(ids)}" for title, ids in edits)]
        parts += self.asked_again()
        parts += self.scores(scores)
        parts.append(" · ".join(f"{name}: **{value}**" for name, value in costs))
        parts.append(self.folded("with failures that were tolerated", groups.tolerated))
        parts.append(self.folded("with soft misses", groups.soft_misses))
        parts.append(self.folded("left unfinished", groups.unfinished))
        parts.append(self.folded("passed" if report.has_gates else "scored", groups.passed))
        parts.append(self.folded("skipped", groups.skipped))
        if rerun := digest.rerun_elsewhere(report):
            parts += [f"{rerun.advice}:", fence(rerun.command, "sh")]
        about = [self.prose(report.name)] if report.name else []
        about += [f"Compared with {self.code(report.comparison.baseline)}"] if report.comparison else []
        return [*parts, " · ".join(about)]

    def asked_again(self) -> list[str]:
        causes, others = digest.asked_again(self.report)
        parts = ["#### Why the model was asked again"] if causes else []
        for cause in causes:
            parts.append(
                f"**{count(len(cause.ids), 'case')}** ({self.ids(cause.ids, 3)}): {self.prose(cause.sentence)}"
            )
            if cause.diff:
                parts.append(fence(shortened(cause.diff, self.width * 5), "diff"))
        if others:
            parts.append(f"The report has the reasons for {count(others, 'other case')}.")
        return parts

    def ids(self, ids: Sequence[str], most: int = 30) -> str:
        most = min(self.rows, most)
        more = [f"{len(ids) - most:,} more"] if len(ids) > most else []
        return ", ".join([*map(self.code, ids[:most]), *more])

    def failures(self, title: str, cases: list[CaseResult]) -> list[str]:
        """A few cases in full. Of many, a table comes first, since it can be taken in at a glance."""
        if len(cases) <= min(_OPEN_CASES, self.full):
            return [f"#### {title}", *map(self.evidence, cases)] if cases else []
        shown = min(_OPEN_CASES, self.full) if cases[0].before else 0
        parts = [*self.section(title, cases), *map(self.evidence, cases[:shown])]
        if rest := cases[shown : self.full]:
            which = f"{len(rest)} {'more ' if shown else ''}of these cases"
            parts.append(_folded(f"Input, reply and tool calls of {which}", *map(self.evidence, rest)))
        return parts

    def section(self, title: str, cases: list[CaseResult]) -> list[str]:
        if not cases:
            return []
        first = min(_OPEN_ROWS, self.rows)
        return [f"#### {title}", self.listing(cases[:first]), self.folded("more", cases[first:])]

    def folded(self, what: str, cases: list[CaseResult]) -> str:
        if not cases:
            return ""
        summary = f"{len(cases):,} more" if what == "more" else f"{count(len(cases), 'case')} {what}"
        rest = f"The report has the other {len(cases) - self.rows:,}." if len(cases) > self.rows else ""
        return _folded(summary, self.listing(cases[: self.rows]), rest)

    def listing(self, cases: list[CaseResult]) -> str:
        rows = []
        for case in cases:
            trial = case.telling_trial
            found = digest.findings(trial)
            found = [finding for finding in found if finding.blocks] or found
            # Where one trial alone decided, what it found says more than the reason.
            says_more = found and len(case.trials) == 1 and not case.before and trial and trial.verdict == case.verdict
            lines = [] if says_more else [self.prose(case.reason)]
            lines += [self.finding(finding, 0.4) for finding in found[:3]]
            lines += [self.code(remark) for remark in digest.remarks(trial)[:3] if case.verdict not in BLOCKING]
            rows.append([self.code(case.id, 0.5), "<br>".join(lines)])
        # The padding keeps short ids on one line.
        return table(["Case" + "&emsp;" * 3, "What happened"], rows) if rows else ""

    def finding(self, finding: digest.Finding, share: float) -> str:
        return f"{'❌' if finding.blocks else '⚠️'} {self.code(finding.title + ': ' + finding.message, share)}"

    def evidence(self, case: CaseResult) -> str:
        trial = case.telling_trial
        lines = [f"**{self.code(case.id)}**: {self.prose(case.reason)}"]
        lines += [self.prose(case.description)] if case.description else []
        points = [f"- {self.finding(finding, 1.5)}" for finding in digest.findings(trial)[:8]]
        points += [f"- {self.code(remark)}" for remark in digest.remarks(trial)[:4]]
        if not trial:
            return lines[0]
        record = trial.run.load()
        points.append(f"- Input: {self.inputs(record)}")
        points += [f"- Said on the way: {self.code(text)}" for text in digest.said_earlier(record)[-3:]]
        if case.before and digest.shows_baseline(case):
            compared = table(["", "Base branch", "Here"], self.answers([case.before.run.load(), record]))
        else:
            compared = ""
            rows = self.answers([record])
            points += [
                f"- {name}: {text}" for name, text in (rows[1:] if record.crashed and not record.reply else rows)
            ]
        return "\n\n".join(filter(None, ["<br>".join(lines), "\n".join(points), compared, self.crash(case, record)]))

    def inputs(self, record: TrialRecord) -> str:
        turns = record.each_turn
        shown = " → ".join(self.code(jsontext.as_text(turn.input)) for turn in turns[:_MOST_TURNS])
        return f"{shown} → … ({len(turns):,} turns in all)" if turns[_MOST_TURNS:] else shown

    def answers(self, runs: list[TrialRecord]) -> list[list[str]]:
        """Rows with a name, and then a cell for each run."""
        is_brief = all(len(record.tool_calls) <= 5 for record in runs)
        rows = [
            ["Reply", *(self.code(record.reply) for record in runs)],
            ["Tool calls", *(self.calls(record, in_full=is_brief) for record in runs)],
        ]
        if any(isinstance(record.changes, list) for record in runs):
            rows.append(["Changed", *map(self.changes, runs)])
        return rows

    def changes(self, record: TrialRecord) -> str:
        if not isinstance(record.changes, list):
            return "not recorded"
        shown = [code(digest.change_text(change, self.width // 4)) for change in record.changes[:_MOST_CHANGES]]
        if rest := digest.count_changes(record) - len(shown):
            shown.append(f"and {rest:,} more" if shown else "too much to store")
        return "<br>".join(shown) or "nothing"

    def crash(self, case: CaseResult, record: TrialRecord) -> str:
        if not (frames := digest.frames_of(record)):
            return ""
        if frames in self.crashes:
            return f"Raised at the same place as in {self.code(self.crashes[frames])}."
        self.crashes[frames] = case.id
        # The innermost frames come last, and say the most.
        return fence(frames[-self.width * 5 :])

    def calls(self, record: TrialRecord, *, in_full: bool) -> str:
        calls = record.tool_calls
        if in_full or not calls:
            return "<br>".join(code(digest.call_text(call, self.width // 4)) for call in calls) or digest.no_calls(
                record
            )
        names: list[tuple[str, int]] = []
        for call in calls:
            repeats = names.pop()[1] if names and names[-1][0] == call.name else 0
            names.append((call.name, repeats + 1))
        shown = [self.code(name, 0.3) + (f" ×{times}" if times > 1 else "") for name, times in names[:15]]
        return ", ".join(shown) + (f", … ({len(calls):,} in all)" if names[15:] else "")

    def scores(self, scores: list[digest.Score]) -> list[str]:
        clean = [score for score in scores if score.mean is None and score.passed == score.total]
        others = [score for score in scores if score.mean is not None or score.passed < score.total]
        parts = ["#### Scores", self.score_table(others)] if others else []
        if clean:
            parts.append(_folded(f"{count(len(clean), 'gate')} passed every time", self.score_table(clean)))
        return parts

    def score_table(self, scores: list[digest.Score]) -> str:
        rows = []
        most = max(self.rows, 3)
        for score in digest.foremost(scores, most):
            miss = "❌" if score.severity == "gate" and not self.report.passed else "⚠️"
            passed = f"{'✅' if score.passed == score.total else miss} {score.passed:,} of {score.total:,}"
            rows.append([self.code(score.title, 0.3), score.severity, passed, digest.score_text(score)])
        columns = 4 if any(row[3] for row in rows) else 3
        text = table(["Check", "Kind", "Passed", "Mean score"][:columns], [row[:columns] for row in rows])
        return f"{text}\n\nThe report has the other {len(scores) - most:,}." if scores[most:] else text
