"""For each event: whether it records a baseline, what it is compared with, and what a missing baseline means."""

from typing import NamedTuple

from msgspec.structs import replace

from ci_eval.github import baseline, history
from ci_eval.github.baseline import Found, NoBaseline
from ci_eval.github.client import Client, Refused
from ci_eval.github.context import Context
from ci_eval.github.search import RECORDING_EVENTS
from ci_eval.model.history import not_kept
from ci_eval.model.report import Report, judged


class Lookup(NamedTuple):
    found: Found | None
    # One may exist, so nothing is excused.
    unreadable: bool
    notes: list[str]


def is_proposal(context: Context) -> bool:
    """A change that waits to be merged."""
    return context.pull is not None or context.event_name.startswith(("pull_request", "merge_group"))


def records(context: Context) -> bool:
    # A merge queue pushes branches of its own, which nothing is ever based on.
    is_queue = context.branch.startswith("gh-readonly-queue/")
    return context.event_name in RECORDING_EVENTS and bool(context.branch) and not is_queue


def wants_fresh_trials(context: Context) -> bool:
    """The code has not changed, so these runs are there to ask the model again."""
    return context.event_name in ("schedule", "workflow_dispatch")


def look_up(context: Context, slug: str, shard: tuple[int, int] | None) -> Lookup:
    if not (context.token and context.default_branch):
        return unreadable("the step has no token or event. Set baseline to a file")
    client = Client(context)
    try:
        commit, branch = _base(client, context)
        branches = list(dict.fromkeys([branch, context.default_branch]))
        found = baseline.find(client, context, commit, branches, slug, shard)
    except NoBaseline as reason:
        return _without_baseline(context, reason, branch)
    except Refused as error:
        if error.lacks_permission:
            return unreadable(f"{error}. Add actions: read and contents: read to the permissions of the workflow")
        return unreadable(f"{error}. Run the job again")
    notes = [f"A nearer baseline was passed over. {found.passed_over}"] if found.passed_over else []
    return Lookup(found, False, notes)


def unreadable(cause: str) -> Lookup:
    return Lookup(None, True, [f"No baseline could be read: {cause}."])


def _base(client: Client, context: Context) -> tuple[str, str]:
    """The commit to compare with, and the branch whose baselines come first."""
    if context.pull:
        return history.merged_base(client, context, context.pull), context.pull.base.ref
    if group := context.event.merge_group:
        return group.base_sha, group.base_ref.removeprefix("refs/heads/")
    if context.event_name == "push" and context.branch == context.default_branch and context.event.before.strip("0"):
        return context.event.before, context.branch
    # Never another branch's own baseline, or its second push would excuse what its first one broke.
    return context.sha, context.default_branch


def _without_baseline(context: Context, reason: NoBaseline, branch: str) -> Lookup:
    if records(context):
        # No later run can read a lost one either, and recording anew is the remedy that we advise.
        notes = [f"There is no earlier baseline to compare with. {reason}"] if str(reason) else []
        return Lookup(None, reason.absence == "unreadable", notes)
    state = f"{branch} has no baseline of this job yet." if reason.absence == "none" else "No baseline could be read."
    remedy = f"The workflow records one when it runs on {branch}: on a push, on a schedule or by hand."
    return Lookup(None, reason.absence != "none", [" ".join(filter(None, [state, str(reason), remedy]))])


def reviewed(report: Report, context: Context, lookup: Lookup) -> Report:
    """With what only the event and the look-up can tell of a finished run."""
    notes = report.notes + lookup.notes
    # A first baseline tolerates failures. Here they may be a regression, which no later run would show.
    if report.as_baseline and lookup.unreadable and any(case.passes < len(case.trials) for case in report.cases):
        report = judged(report, vetoed=True)
        notes.append("Trials failed, and nothing excuses them. This run is recorded all the same.")
    if report.as_baseline and wants_fresh_trials(context) and (flaw := _unlike_the_branch(report, context)):
        report = not_kept(report)
        notes.append(f"This run is not kept as a baseline, because {flaw}.")
    trials = [trial for case in report.cases for trial in case.trials]
    if not report.passed and all(trial.run.error for trial in trials):
        if context.is_fork:
            notes.insert(0, "If a key is missing, that is because forks get no secrets.")
        elif context.is_dependabot:
            notes.insert(0, "If a key is missing, add it to Dependabot's own secrets: it gets no others.")
    return replace(report, notes=notes)


def _unlike_the_branch(report: Report, context: Context) -> str | None:
    """A run by hand is often an experiment, and must not displace the push's baseline."""
    if report.comparison and report.comparison.not_selected:
        return "it leaves out cases that the last one has"
    if report.commit not in (None, context.sha):
        return "another commit was checked out"
    return None
