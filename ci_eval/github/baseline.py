"""Finding the report that a push to the default branch stored as an artifact."""

import io
import re
import subprocess
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import quote, urlencode

from ci_eval import limits
from ci_eval.errors import CannotGate
from ci_eval.github.client import MALFORMED, Client, Refused
from ci_eval.github.context import Context, dig
from ci_eval.model.results import Report
from ci_eval.report import storage
from ci_eval.report.merging import merge

REPORT_NAME = "report.json"
_MOST_RUNS = 20


class NoBaseline(Exception):
    """Says why, and names the remedy."""


def artifact_name(name: str, shard: tuple[int, int] | None) -> str:
    return f"{name}-shard-{shard[0]}-of-{shard[1]}" if shard else name


def find(context: Context, name: str) -> tuple[Report, str]:
    """The baseline, and a label that says which commit it is from."""
    if not (context.token and context.default_branch):
        raise NoBaseline("No baseline was found, as the step has no token or workflow run. Set baseline to a file.")
    client = Client(context)
    passed_over = ""
    try:
        base = _base_commit(client, context)
        for run in _push_runs(client, context, base):
            try:
                if report := _stored_report(client, run, name):
                    label = f"{context.default_branch} at {str(run.get('head_sha'))[:7]}"
                    inexact = " (inexact: the newest baseline, since the base commit has none)"
                    return report, label + ("" if run.get("head_sha") == base else inexact)
            except CannotGate as error:
                passed_over = passed_over or f" The newest was passed over: {error}"
    except MALFORMED as error:
        raise NoBaseline(f"No baseline could be read: an answer was not as GitHub gives it ({error!r}).") from None
    except Refused as error:
        if error.lacks_permission and error.status != 404:
            raise NoBaseline(
                "No baseline could be read. Add actions: read to the permissions of the workflow."
            ) from None
        if error.status != 404:
            raise NoBaseline(f"No baseline could be read ({error}). Run the job again.") from None
    raise NoBaseline(
        "No baseline was found. One is recorded when this workflow runs on a push to the default branch, "
        f"and reading it needs the permission actions: read.{passed_over}"
    )


def _base_commit(client: Client, context: Context) -> Any:
    """The merge commit's first parent, since the event's base.sha can lag behind what was merged."""
    if not context.pull:
        return dig(context.event, "merge_group", "base_sha") or context.sha
    parents: list[Any] = []
    with suppress(OSError, subprocess.SubprocessError):
        commit = subprocess.run(["git", "cat-file", "commit", context.sha], capture_output=True, timeout=10).stdout
        parents = re.findall(r"(?m)^parent (\w+)$", commit.decode(errors="replace").partition("\n\n")[0])
    if not parents:
        with suppress(Refused):
            parents = [
                dig(parent, "sha") for parent in dig(client.call("GET", f"/commits/{context.sha}"), "parents") or []
            ]
    return parents[0] if parents[1:] == [context.head_sha] else dig(context.pull, "base", "sha")


def _push_runs(client: Client, context: Context, base: Any) -> Iterator[Any]:
    seen = set()
    workflow = f"/workflows/{quote(context.workflow_file)}" if context.workflow_file else ""
    for narrowing in {"head_sha": base}, {}:
        query = urlencode({"event": "push", "branch": context.default_branch, "per_page": _MOST_RUNS, **narrowing})
        pages = client.pages(f"/actions{workflow}/runs?{query}", "workflow_runs")
        runs = [run for run in islice(pages, _MOST_RUNS) if _is_trusted(run, context) and run["id"] not in seen]
        for run in sorted(runs, key=lambda run: (run.get("head_sha") == base, run["id"]), reverse=True):
            seen.add(run["id"])
            yield run


def _is_trusted(run: Any, context: Context) -> bool:
    """A fork's run stores artifacts here too, and its branch may have the same name."""
    ours = dig(context.event, "repository", "id")
    is_ours = ours is not None and dig(run, "head_repository", "id") == ours
    return is_ours and run.get("event") == "push" and run.get("head_branch") == context.default_branch


def _stored_report(client: Client, run: Any, name: str) -> Report | None:
    wanted = re.compile(re.escape(name) + r"(-shard-\d+-of-\d+)?")
    listed = client.pages(f"/actions/runs/{run['id']}/artifacts?per_page=100", "artifacts")
    found = {
        a["name"]: a
        for a in sorted(listed, key=lambda a: a["id"])
        if wanted.fullmatch(a["name"]) and not a.get("expired")
    }
    if not found:
        return None
    title = f"run {run['id']}"
    report = storage.require_baseline(merge([_download(client, a, title) for a in found.values()]), title)
    if not any(case.passes for case in report.cases):
        raise CannotGate(f"{title}: no trial passed.")
    return report


def _download(client: Client, artifact: Any, title: str) -> Report:
    try:
        data = client.send("GET", f"/actions/artifacts/{artifact['id']}/zip", limit=limits.FILE_BYTES).body
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if archive.getinfo(REPORT_NAME).file_size > limits.REPORT_BYTES:
                raise CannotGate(f"{title}: its report is larger than the limit.")
            return storage.parse(archive.read(REPORT_NAME), title)
    except (Refused, zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError) as error:
        if isinstance(error, Refused) and error.status in (401, 403):
            raise
        raise CannotGate(f"{title}: its artifact cannot be read ({error}).") from None
