"""What a trial's checks found."""

from typing import NamedTuple

from ci_eval.model.results import CheckResult, Trial, TrialSummary


class Finding(NamedTuple):
    title: str
    message: str
    blocks: bool
    line: int | None


def findings(trial: Trial | TrialSummary | None) -> list[Finding]:
    """What went wrong, gates first. After a crash, the checks that it merely kept from running are left out."""
    if not trial:
        return []
    record = trial.run
    missed = [c for c in trial.checks if not c.passed and not (record.crashed and _only_did_not_run(c))]
    found = [Finding(title(check), check.message, check.severity == "gate", check.line) for check in missed]
    if record.crashed:
        found.insert(0, Finding("error", record.error or "No response.", True, None))
    return sorted(found, key=lambda finding: not finding.blocks)


def _only_did_not_run(check: CheckResult) -> bool:
    """A state that can no longer be read may be the agent's doing."""
    return check.error and not check.always and check.name not in ("state", "files")


def title(check: CheckResult) -> str:
    notes = [f"turn {check.turn}"] if check.turn else []
    if check.severity == "soft":
        notes.append("soft")
    return check.title + (f" ({', '.join(notes)})" if notes else "")


def remarks(trial: TrialSummary | None) -> list[str]:
    """The checks that passed with something to say: a reason, or a score below 1."""
    scored = [check for check in trial.checks if check.passed and (check.score < 1 or check.message)] if trial else []
    return [f"{check.title} {check.score:.2f}" + (f": {check.message}" if check.message else "") for check in scored]
