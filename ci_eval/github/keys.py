"""The key that keeps one job's comment and baseline apart from another's."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from ci_eval.github.context import Context
from ci_eval.github.records import Job, JobContext, parse


class UnknownCaller(Exception):
    """The job is in a reusable workflow, and GitHub did not say which job called it."""


def default_key(*more: str) -> str:
    return " ".join(filter(None, [os.environ.get("GITHUB_WORKFLOW"), os.environ.get("GITHUB_JOB"), *more]))


def slug(key: str) -> str:
    """A name for the key that is safe in an artifact's name and in an HTML comment."""
    words = re.sub("[^A-Za-z0-9]+", "-", key)[:60].strip("-")
    return "-".join(filter(None, ["ci-eval", words, hashlib.sha256(key.encode(errors="replace")).hexdigest()[:8]]))


def caller(context: Context, job_json: str) -> str:
    """The name of the job that called this reusable workflow. The variables are the same for every caller."""
    from ci_eval.github.client import Client, Refused

    try:
        job = parse(job_json if job_json != "null" else "", JobContext)
        if not job.check_run_id or job.workflow_ref in ("", context.workflow_ref):
            return ""
        return Client(context).get(f"/actions/jobs/{job.check_run_id}", Job).name.rpartition(" / ")[0]
    except (Refused, ValueError) as error:
        raise UnknownCaller(f"the job that called this workflow is not known ({error})") from None


def variant(caller: str, matrix_json: str, shard: tuple[int, int] | None) -> str:
    """What tells this job from its siblings, such as the model. The shards of one run get the same."""
    matrix: dict[str, Any] = json.loads(matrix_json or "null") or {}
    if not shard:
        return " ".join(filter(None, [caller, " ".join(map(str, matrix.values()))]))
    entries = list(_flattened(matrix))
    values = re.findall(r"[^\s(),]+", caller) + [value for name, value in entries if "shard" not in name]
    spelled = re.compile(rf"(--shard[ =])?\b{shard[0]}/{shard[1]}\b")
    if not any(map(spelled.search, values)) and not any("shard" in name for name, _ in entries):
        values = _without_number(values, shard[0])
    # Of two equal values either may have been the shard's, so the order must not matter.
    return " ".join(sorted(filter(None, (spelled.sub("", value).strip() for value in values))))


def _flattened(matrix: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in matrix.items():
        if isinstance(value, dict) and "shard" not in name.lower():
            yield from _flattened(value)
        else:
            yield name.lower(), str(value)


def _without_number(values: list[str], index: int) -> list[str]:
    # A matrix may count from 0.
    for number in str(index), str(index - 1):
        if number in values:
            place = values.index(number)
            return values[:place] + values[place + 1 :]
    return values
