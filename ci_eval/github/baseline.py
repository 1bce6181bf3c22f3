"""Finding the stored baseline of a commit, or saying why there is none."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ci_eval.errors import RunError
from ci_eval.github import artifacts
from ci_eval.github.client import Client
from ci_eval.github.context import Context
from ci_eval.github.history import Ancestry
from ci_eval.github.records import Artifact, WorkflowRun
from ci_eval.github.search import RECORDING_EVENTS, Search
from ci_eval.model.report import Report
from ci_eval.report.merging import merge
from ci_eval.store import report_files
from ci_eval.text.wording import count

_MOST_RUNS_READ = 10

# "none": there certainly is none yet. "lost": there was one, and no later try will bring it back.
Absence = Literal["none", "lost", "unreadable"]


class NoBaseline(Exception):
    def __init__(self, absence: Absence, reason: str) -> None:
        super().__init__(reason)
        self.absence = absence


class Found(NamedTuple):
    report: Report
    # Its branch, commit and age.
    label: str
    # Why a nearer one was not used.
    passed_over: str | None


def find(
    client: Client, context: Context, commit: str, branches: Sequence[str], slug: str, shard: tuple[int, int] | None
) -> Found:
    """Raises NoBaseline, or Refused."""
    ancestry = Ancestry(client, commit)
    search = Search(client, context, ancestry, branches)
    misses: list[NoBaseline] = []
    read: set[tuple[int, bool]] = set()
    for artifact in search.candidates(slug, shard):
        # The shards of a run are read together, once.
        source = artifact.workflow_run.id, artifacts.sharded_slug(artifact.name) is None
        if artifact.expired:
            misses.append(NoBaseline("lost", f"{_title(artifact)}: its artifact has expired."))
        elif len(read) == _MOST_RUNS_READ:
            raise NoBaseline("unreadable", f"None of the last {len(read)} recordings can be used. {misses[0]}")
        elif source not in read:
            read.add(source)
            try:
                report = _read(client, artifact, slug)
            except NoBaseline as miss:
                misses.append(miss)
            else:
                return Found(report, _label(artifact, ancestry), str(misses[0]) if misses else None)
    raise _why_none(search, misses, branches[0])


def _why_none(search: Search, misses: Sequence[NoBaseline], branch: str) -> NoBaseline:
    if lost := [miss for miss in misses if miss.absence == "lost"]:
        return lost[0]
    if search.is_inconclusive:
        return NoBaseline("unreadable", "None of the newest artifacts is of this commit's history.")
    if search.has_unrelated:
        return NoBaseline("lost", f"The baselines of {branch} are all of later or other commits: update this branch.")
    return misses[0] if misses else NoBaseline("none", "")


def _read(client: Client, artifact: Artifact, slug: str) -> Report:
    title, run_id = _title(artifact), artifact.workflow_run.id
    # Other events can run a pull request's code under the base branch's name.
    if client.get(f"/actions/runs/{run_id}", WorkflowRun).event not in RECORDING_EVENTS:
        raise NoBaseline("none", f"{title}: not a push, a schedule or a run by hand.")
    parts = [artifact]
    if artifacts.sharded_slug(artifact.name):
        oldest_first = artifacts.newest_first(artifacts.of_run(client, run_id))[::-1]
        parts = list({each.name: each for each in oldest_first if artifacts.sharded_slug(each.name) == slug}.values())
    try:
        reports = [artifacts.download(client, part, title) for part in parts or [artifact]]
        _require_recording(reports, title)
        return report_files.require_baseline(merge(reports), title)
    except RunError as error:
        raise NoBaseline("lost", str(error)) from None


def _require_recording(reports: Sequence[Report], title: str) -> None:
    if any(report.error for report in reports):
        raise NoBaseline("none", f"{title}: that run did not finish.")
    if not all(report.as_baseline for report in reports):
        raise NoBaseline("none", f"{title}: that run recorded no baseline.")
    is_whole = all(not report.shard or report.shard[1] == len(reports) for report in reports)
    if is_whole and not any(case.passes for report in reports for case in report.cases):
        raise NoBaseline("none", f"{title}: no trial passed.")


def _title(artifact: Artifact) -> str:
    return f"{artifact.workflow_run.head_branch} at {artifact.workflow_run.head_sha[:7]}"


def _label(artifact: Artifact, ancestry: Ancestry) -> str:
    parts = [_title(artifact)]
    if distance := ancestry.distance(artifact.workflow_run.head_sha):
        parts.append(f"{count(distance, 'commit')} earlier")
    if artifact.created_at:
        parts.append(f"recorded {_age(time.time() - artifact.created_at.timestamp())} ago")
    return ", ".join(parts)


def _age(seconds: float) -> str:
    for unit, length in ("day", 86_400), ("hour", 3_600):
        if seconds >= length:
            return count(int(seconds // length), unit)
    return count(max(int(seconds // 60), 1), "minute")
