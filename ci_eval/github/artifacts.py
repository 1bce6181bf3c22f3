"""Reports as artifacts: their names, and reading them back."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from ci_eval import limits
from ci_eval.errors import RunError
from ci_eval.github.client import Client, Refused
from ci_eval.github.records import Artifact, Artifacts
from ci_eval.model.report import Report
from ci_eval.store import report_files

REPORT_NAME = "report.json"
_SHARD = re.compile(r"(.+)-shard-\d+-of-\d+")
_JOINED = "-all-shards"
_NO_BASELINE = "-check"


def name_for(slug: str, shard: tuple[int, int] | None, *, is_baseline: bool) -> str:
    """Baselines have a name to themselves, so that a list by that name is not crowded with pull requests."""
    name = slug if is_baseline else slug + _NO_BASELINE
    return f"{name}-shard-{shard[0]}-of-{shard[1]}" if shard else name


def baseline_names(slug: str, shard: tuple[int, int] | None) -> list[str]:
    """The likeliest first."""
    if shard:
        return [slug + _JOINED, name_for(slug, shard, is_baseline=True), slug]
    return [slug, slug + _JOINED]


def sharded_slug(name: str) -> str | None:
    match = _SHARD.fullmatch(name)
    return match[1] if match else None


def downloaded(folder: Path) -> list[Path]:
    """The reports in a folder of artifacts. A job that is run again also gets the one that it joined before."""
    if folder.is_file():
        return [folder]
    return [path for path in sorted(folder.rglob(REPORT_NAME)) if not path.parent.name.endswith(_JOINED)]


def joined_name(paths: Sequence[Path]) -> str | None:
    """The name for all these reports as one, if they are the shards of one baseline."""
    slug, *others = {sharded_slug(path.parent.name) for path in paths}
    return slug + _JOINED if slug and not others and not slug.endswith(_NO_BASELINE) else None


def of_run(client: Client, run_id: int) -> list[Artifact]:
    pages = client.pages(f"/actions/runs/{run_id}/artifacts?per_page=100", Artifacts)
    return [artifact for page in pages for artifact in page.artifacts]


def newest_first(artifacts: Sequence[Artifact]) -> list[Artifact]:
    """GitHub promises no order, of a list or of ids."""
    return sorted(artifacts, key=lambda each: each.created_at.timestamp() if each.created_at else 0, reverse=True)


def download(client: Client, artifact: Artifact, title: str) -> Report:
    try:
        data = client.send("GET", f"/actions/artifacts/{artifact.id}/zip", limit=limits.REPORT_BYTES).body
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open(REPORT_NAME) as file:
            return report_files.parse(file, title)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError) as error:
        raise RunError(f"{title}: its artifact cannot be read ({error}).") from None
    except Refused as error:
        if error.status in (404, 410):
            raise RunError(f"{title}: its artifact has expired, or was deleted.") from None
        raise
