"""What every renderer says about a Report, as plain text and figures."""

import re
import shlex
from collections import defaultdict
from typing import NamedTuple

from ci_eval.model.results import BLOCKING, CaseResult, CheckResult, Report, Trial, mean, spending
from ci_eval.model.run import Run, ToolCall
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, count


def verdict(report: Report) -> str:
    """Holds no text of the user's or the agent's."""
    summary, comparison = report.summary, report.comparison
    total = count(len(report.cases) - summary.skipped, "case")
    blocking = summary.failed + summary.errored
    unfinished = sum(case.unsettled and case.verdict == "skipped" for case in report.cases)
    extras = [(summary.warned, "warned"), (summary.skipped - unfinished, "skipped"), (unfinished, "unfinished")]
    if report.error:
        text = "Interrupted" if report.interrupted else "Incomplete" if report.cases else "Not evaluated"
        text += f": {blocking:,} of the {total} that ran failed" if len(report.cases) > summary.skipped else ""
    elif not report.passed:
        text = f"Failed: {blocking:,} of {total}"
        broken = sum(case.change == "broken" for case in report.cases)
        extras = [
            (broken, "newly broken"),
            (len(grouped(report).unconfirmed), "not confirmed"),
            (summary.errored, "errored"),
            *extras,
        ]
    else:
        text = f"Passed: {total}" if report.has_gates else f"Scored {total}, with no gates"
    if comparison:
        extras += [(len(comparison.removed), "removed"), (sum(c.change == "edited" for c in report.cases), "edited")]
    details = [f"{number:,} {word}" for number, word in extras if number]
    if report.replayed:
        details.append("agent not run")
    if report.as_baseline and not report.error:
        details.append("recorded as a baseline")
    details += [f"shard {report.shard[0]} of {report.shard[1]}"] if report.shard else []
    return f"{text} ({', '.join(details)})" if details else text


def advice(report: Report) -> str | None:
    """What to say right after the verdict."""
    if not report.lacks_baseline or report.error:
        return None
    if report.baseline_unreadable:
        return "The baseline could not be read, so no failure is excused"
    return "There is no baseline yet, so every case is new and must pass once in 4 trials"


def notes(report: Report) -> list[str]:
    found = list(report.notes)
    if report.comparison and report.comparison.by_statistics:
        found.append(
            "This result rests on statistics alone. If this change cannot have caused it, the baseline may have been "
            "lucky: run the workflow again on the base branch, by hand or on a schedule, to add trials to it."
        )
    return found


def headline(report: Report) -> str:
    return ". ".join(filter(None, [verdict(report), advice(report)]))


def trend(report: Report) -> str | None:
    comparison = report.comparison
    if not comparison or comparison.before is None or comparison.after is None:
        return None
    before, after, cases = f"{comparison.before:.0%}", f"{comparison.after:.0%}", count(comparison.cases, "case")
    if before == after:
        return f"The pass rate stayed at {after} across {cases}."
    fell = comparison.after < comparison.before
    text = f"The pass rate {'fell' if fell else 'rose'} from {before} to {after} across {cases}"
    if comparison.dropped:
        return f"{text}, which is more than noise."
    return f"{text}, which noise explains." if report.passed and fell else f"{text}."


class Groups(NamedTuple):
    # Blocking. With a baseline, these passed there.
    broken: list[CaseResult]
    # Blocking, and new or edited.
    unproven: list[CaseResult]
    # Failing, but other cases had settled the run before these had all their trials.
    unconfirmed: list[CaseResult]
    mended: list[CaseResult]
    still_failing: list[CaseResult]
    # Warned although a trial failed.
    tolerated: list[CaseResult]
    soft_misses: list[CaseResult]
    passed: list[CaseResult]
    skipped: list[CaseResult]


def grouped(report: Report) -> Groups:
    groups = Groups(*([] for _ in Groups._fields))
    for case in report.cases:
        if case.unsettled and case.verdict in BLOCKING:
            groups.unconfirmed.append(case)
        elif case.change in ("mended", "still_failing"):
            getattr(groups, case.change).append(case)
        elif case.verdict in BLOCKING:
            (groups.unproven if case.change in ("new", "edited") else groups.broken).append(case)
        elif case.verdict == "warned":
            (groups.tolerated if case.passes < len(case.trials) else groups.soft_misses).append(case)
        else:
            (groups.passed if case.verdict == "passed" else groups.skipped).append(case)
    for cases in groups.broken, groups.tolerated:
        cases.sort(key=_rise)
    groups.still_failing.sort(key=lambda case: case.verdict not in BLOCKING)
    return groups


def _rise(case: CaseResult) -> float:
    return (
        case.passes / len(case.trials) - case.before.passes / case.before.trials if case.before and case.trials else 0
    )


def suite_edits(report: Report) -> list[tuple[str, list[str]]]:
    """Deleting a test is the easy way to go green, so these are always shown."""
    if not (comparison := report.comparison):
        return []
    edits = [
        ("Removed", comparison.removed),
        ("Newly skipped", comparison.newly_skipped),
        ("Edited", [case.id for case in report.cases if case.change == "edited"]),
        ("Gates edited", [case.id for case in report.cases if case.regraded]),
        ("No longer selected", comparison.not_selected),
        ("Added", [case.id for case in report.cases if case.change == "new" and case.trials]),
    ]
    return [(title, ids) for title, ids in edits if ids]


class Finding(NamedTuple):
    title: str
    message: str
    blocks: bool
    line: int | None


def findings(trial: Trial | None) -> list[Finding]:
    """What went wrong, gates first. After a crash, the checks that it merely kept from running are left out."""
    if not trial:
        return []
    run = trial.run
    missed = [c for c in trial.checks if not c.passed and not (run.crashed and c.error and not c.always)]
    found = [Finding(title(check), check.message, check.severity == "gate", check.line) for check in missed]
    if run.crashed:
        found.insert(0, Finding("error", run.error or "No response.", True, None))
    return sorted(found, key=lambda finding: not finding.blocks)


def title(check: CheckResult) -> str:
    notes = [f"turn {check.turn}"] if check.turn else []
    if check.severity == "soft":
        notes.append("soft")
    return check.title + (f" ({', '.join(notes)})" if notes else "")


def remarks(trial: Trial | None) -> list[str]:
    """The checks that passed with something to say: a reason, or a score below 1."""
    scored = [check for check in trial.checks if check.passed and (check.score < 1 or check.message)] if trial else []
    return [f"{check.title} {check.score:.2f}" + (f": {check.message}" if check.message else "") for check in scored]


def call_text(call: ToolCall, length: int) -> str:
    arguments = call.arguments
    if isinstance(arguments, dict):
        arguments = ", ".join(f"{key}={jsontext.dump(value)}" for key, value in arguments.items())
    state = " [failed]" if call.error is not None else " [pending]" if call.pending else ""
    return f"{clip(call.name, 80)}({shortened(jsontext.as_text(arguments or ''), length)}){state}"


def shortened(text: str, length: int) -> str:
    """For text that has been masked already."""
    return text if len(text) <= length else text[:length].rstrip() + "…"


def said_earlier(run: Run) -> list[str]:
    """What the agent said on the way to its reply."""
    return [text for turn in run.each_turn for text in (turn.said[:-1] if turn.reply else turn.said)]


def no_calls(run: Run) -> str:
    return "none" if run.calls_complete else "none shown"


class Score(NamedTuple):
    title: str
    severity: str
    passed: int
    total: int
    mean: float | None
    change: float | None


def scores(report: Report) -> list[Score]:
    results: dict[tuple[str, str], list[CheckResult]] = defaultdict(list)
    changes: dict[str, list[float]] = defaultdict(list)
    for case in report.cases:
        for trial in case.trials:
            for check in trial.checks:
                results[check.severity, check.label or check.name].append(check)
        if case.before and case.before.scores:
            for name, score in case.scores().items():
                changes[name] += [score - case.before.scores[name]] if name in case.before.scores else []
    table = []
    for (severity, name), checks in results.items():
        scored = checks[0].is_scored
        average = mean([check.score for check in checks if not check.error]) if scored else None
        passed = sum([check.passed for check in checks])
        table.append(Score(name, severity, passed, len(checks), average, mean(changes[name]) if scored else None))
    return sorted(table, key=lambda row: (row.severity, row.passed == row.total))


def score_text(score: Score) -> str:
    if score.mean is None:
        return ""
    return f"{score.mean:.2f}" + ("" if score.change is None else f" ({round(score.change, 2) + 0:+.2f})")


def costs(report: Report) -> list[tuple[str, str]]:
    """Means for one trial, since the number of trials differs from run to run."""
    ran = [case for case in report.cases if case.trials]
    paired = [(case.before, spending(case.trials)) for case in ran if case.before]
    trials = [trial for case in ran for trial in case.trials]
    now = spending(trials)
    rows = []
    for index, (name, field, form) in enumerate(_COSTS):
        if value := now[index]:
            pairs = [
                (old, new) for before, spent in paired if (old := getattr(before, field)) and (new := spent[index])
            ]
            before, after = sum(old for old, _ in pairs), sum(new for _, new in pairs)
            # Below a tenth of a second, a change in time is only jitter.
            change = f" ({after / before - 1:+.0%})" if pairs and (index or value >= 0.1) else ""
            rows.append((f"{name} per trial", form(value) + change))
    if tokens := sum(trial.judge_usage.total for trial in trials if trial.judge_usage):
        rows.append(("Judge tokens in all", f"{tokens:,}"))
    if cost := sum(trial.judge_cost or 0 for trial in trials):
        rows.append(("Judge cost in all", _amount(cost)))
    if not report.replayed and ran:
        rows.append(("Agent calls", f"{report.summary.agent_calls:,}"))
    if report.summary.set_aside:
        rows.append(("Set aside after an outage", f"{report.summary.set_aside:,}"))
    if len(pass_k := report.summary.pass_k or {}) > 1:
        chances = list(pass_k.values())
        rows.append(
            (f"Chance that all {len(chances)} trials of a case pass", f"{chances[-1]:.0%} (one: {chances[0]:.0%})")
        )
    return rows


def _duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "under 1 ms"


def _amount(cost: float) -> str:
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.6f}".rstrip("0").rstrip(".")


_COSTS = ("Time", "seconds", _duration), ("Tokens", "tokens", "{:,.0f}".format), ("Cost", "cost", _amount)


def rerun_command(report: Report, most: int = 10) -> str | None:
    blocking = [case.id for case in report.cases if case.verdict in BLOCKING]
    if not blocking:
        return None
    # A filter is a glob, so ? stands for a character that a shell or a log would not take as it is.
    globs = [
        re.sub(r"[\[#]|(?<=:):", "?", "".join(c if c.isprintable() else "?" for c in name)) for name in blocking[:most]
    ]
    filters = [word for glob in globs for word in ("--filter", glob if len(glob) <= 200 else glob[:200] + "*")]
    remark = f"  # the first {most} of {len(blocking):,}" if blocking[most:] else ""
    return shlex.join(["ci-eval", "check", *report.arguments, *filters]) + remark
