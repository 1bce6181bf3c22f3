"""The report as Markdown, for the pull request comment and the job summary."""

from collections.abc import Sequence
from itertools import groupby

from ci_eval.model.edits import Edit
from ci_eval.model.record import TrialRecord
from ci_eval.model.report import Report
from ci_eval.model.results import BLOCKING, CaseResult
from ci_eval.report import digest
from ci_eval.report.digest import shortened
from ci_eval.report.escaping import code, fence, one_line, prose, table
from ci_eval.text import jsontext
from ci_eval.text.wording import count

# Cases shown in full, rows in a table, and characters in a cell. Each level is tried until the page fits.
_LEVELS = (20, 500, 400), (10, 100, 300), (10, 30, 240), (5, 15, 160), (2, 6, 80), (0, 2, 40), (0, 0, 20)
_OPEN_CASES, _OPEN_ROWS = 3, 10
_MOST_TURNS, _MOST_CHANGES = 6, 8
_MOST_CAUSES, _OPEN_EDITS, _MOST_NOTES = 5, 10, 14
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
        parts = [_headline(report), *([] if report.passed else self.why()), digest.trend(report) or ""]
        if report.error:
            parts.append(fence(shortened(report.error, self.width * 20)))
        parts += [f"> {prose(shortened(note, 400))}" for note in digest.notes(report)[:_MOST_NOTES]]
        if tools := digest.new_untested_tools(report):
            parts.append(f"⚠️ {digest.untested_title(report)}: {self.ids(tools)}")
        parts += self.failures(digest.broken_title(report, "Failed gates"), groups.broken)
        parts += self.failures("New or edited, and failing", groups.unproven)
        parts += self.section("Failing, but not confirmed", groups.unconfirmed)
        parts += self.section("Mended", groups.mended)
        if any(case.verdict in BLOCKING for case in groups.still_failing):
            parts += self.section("Failing on both sides", groups.still_failing)
        else:
            parts.append(self.folded("failing on both sides", groups.still_failing))
        parts += self.suite_edits()
        parts += self.why() if report.passed else []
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

    def why(self) -> list[str]:
        report, breakages = self.report, digest.breakages(self.report)
        most = min(_MOST_CAUSES, self.full)
        parts = [part for breakage in breakages[:most] for part in self.breakage(breakage)]
        if breakages[most:]:
            parts.append(f"The report has {count(len(breakages) - most, 'more cause')}.")
        parts += [
            f"> {prose(shortened(note, 400))}" for note in (report.blame.notes[:_MOST_NOTES] if report.blame else ())
        ]
        parts += self.differences(digest.other_differences(report), are_open=not breakages and not report.passed)
        if digest.could_blame(report):
            needs = "" if report.differences else " It needs `reuse` and a baseline."
            parts.append(f"Add `--blame` to find which edit to a prompt, a tool or the model broke a case.{needs}")
        return parts

    def breakage(self, breakage: digest.Breakage) -> list[str]:
        places = " and ".join(self.code(place, 0.5) for place in breakage.places)
        lines = (line for cause in breakage.causes for line in digest.diff_lines(cause, self.width // 2))
        return [
            f"**{places} {breakage.verb} {self.ids(breakage.cases, 3)}**: {breakage.proof}",
            fence("\n".join(lines), "diff"),
        ]

    def differences(self, edits: list[Edit], *, are_open: bool) -> list[str]:
        """Those that `--blame` could not test are never folded away, since one may be the cause."""
        if not edits:
            return []
        shown = min(_OPEN_EDITS, self.rows) if are_open else 0
        parts = ["#### What changed for the model", self.diff(edits[:shown])] if shown else []
        if rest := edits[shown:]:
            noun = "more edit" if shown else "other edit" if self.report.causes else "edit"
            beyond = f"The report has the other {len(rest) - self.rows:,}." if rest[self.rows :] else ""
            parts.append(
                _folded(f"{count(len(rest), noun)} to what the model sees", self.diff(rest[: self.rows]), beyond)
            )
        untested = [(edit.where, why) for edit in edits if (why := digest.untested_reason(self.report, edit))]
        lines = [f"- Untested: {self.code(where, 0.5)}. {self.prose(why)}" for where, why in dict.fromkeys(untested)]
        most = min(_OPEN_ROWS, self.rows)
        more = [f"- and {len(lines) - most:,} more untested"] if lines[most:] else []
        return [*parts, "\n".join(lines[:most] + more)]

    def diff(self, edits: list[Edit]) -> str:
        lines = []
        for where, here in groupby(edits, lambda edit: edit.where):
            lines.append(f"@@ {shortened(one_line(where), self.width // 2)} @@")
            lines += [line for edit in here for line in digest.diff_lines(edit, self.width // 2)]
        return fence("\n".join(lines), "diff") if lines else ""

    def suite_edits(self) -> list[str]:
        lines = [f"- **{title}:** {self.ids(ids)}" for title, ids in digest.suite_edits(self.report)]
        edits, most = digest.case_edits(self.report), max(min(self.rows, 20), 2)
        lines += [f"- {self.code(edit)} in {self.ids(ids, 5)}" for edit, ids in edits[:most]]
        lines += [f"- and {count(len(edits) - most, 'more edit')}"] if edits[most:] else []
        return ["#### Changes to the suite", "\n".join(lines)] if lines else []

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
        shown = ", ".join(map(self.code, ids[:most]))
        return " and ".join(filter(None, [shown, f"{len(ids) - most:,} more" if ids[most:] else ""]))

    def failures(self, title: str, cases: list[CaseResult]) -> list[str]:
        """A few cases in full. Of many, a table comes first, since it can be taken in at a glance."""
        kinds = digest.alike(cases)
        # One of each kind before a second of any.
        cases = [kind[0] for kind in kinds] + [case for kind in kinds for case in kind[1:]]
        if len(kinds) <= min(_OPEN_CASES, self.full):
            shown, parts = len(kinds), [f"#### {title}"] if cases else []
            parts += [part for first, *others in kinds for part in (self.evidence(first), self.alike(others))]
        else:
            shown = min(_OPEN_CASES, self.full) if cases[0].before else 0
            parts = [*self.table_of(title, kinds), *map(self.evidence, cases[:shown])]
        if rest := cases[shown : self.full]:
            which = f"{len(rest)} {'more ' if shown else ''}of these cases"
            parts.append(_folded(f"Input, reply and tool calls of {which}", *map(self.evidence, rest)))
        return parts

    def alike(self, others: list[CaseResult]) -> str:
        return f"**{len(others):,} more fail in the same way:** {self.ids([c.id for c in others])}" if others else ""

    def section(self, title: str, cases: list[CaseResult]) -> list[str]:
        return self.table_of(title, digest.alike(cases)) if cases else []

    def table_of(self, title: str, kinds: list[list[CaseResult]]) -> list[str]:
        first = min(_OPEN_ROWS, self.rows)
        rest = [case for kind in kinds[first:] for case in kind]
        return [f"#### {title}", self.listing(kinds[:first]), self.folded("more", rest)]

    def folded(self, what: str, cases: list[CaseResult]) -> str:
        if not cases:
            return ""
        summary = f"{len(cases):,} more" if what == "more" else f"{count(len(cases), 'case')} {what}"
        kinds = digest.alike(cases)
        left = sum(map(len, kinds[self.rows :]))
        return _folded(summary, self.listing(kinds[: self.rows]), f"The report has the other {left:,}." if left else "")

    def listing(self, kinds: list[list[CaseResult]]) -> str:
        rows = []
        for case, *others in kinds:
            trial = case.telling_trial
            found = digest.findings(trial)
            found = [finding for finding in found if finding.blocks] or found
            # Where one trial alone decided, what it found says more than the reason.
            says_more = found and len(case.trials) == 1 and not case.before and trial and trial.verdict == case.verdict
            lines = [] if says_more else [self.prose(case.reason)]
            lines += [self.finding(finding, 0.4) for finding in found[:3]]
            lines += [self.code(remark) for remark in digest.remarks(trial)[:3] if case.verdict not in BLOCKING]
            lines += [self.alike(others)] if others else []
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

    def answers(self, records: list[TrialRecord]) -> list[list[str]]:
        """Rows with a name, and then a cell for each record."""
        is_brief = all(len(record.tool_calls) <= 5 for record in records)
        rows = [
            ["Reply", *(self.code(record.reply) for record in records)],
            ["Tool calls", *(self.calls(record, in_full=is_brief) for record in records)],
        ]
        if any(isinstance(record.changes, list) for record in records):
            rows.append(["Changed", *map(self.changes, records)])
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
            lines = (code(digest.call_text(call, self.width // 4)) for call in calls)
            return "<br>".join(lines) or digest.no_calls(record)
        names = [(name, len(list(repeats))) for name, repeats in groupby(call.name for call in calls)]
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
