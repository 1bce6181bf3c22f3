"""Listing the artifacts that may hold a commit's baseline, best first and with few calls."""

from collections.abc import Iterator, Sequence
from itertools import islice
from urllib.parse import quote, urlencode

from ci_eval.github import artifacts
from ci_eval.github.client import Client, Refused
from ci_eval.github.context import Context
from ci_eval.github.history import Ancestry
from ci_eval.github.records import Artifact, Artifacts, Runs

RECORDING_EVENTS = "push", "schedule", "workflow_dispatch"
_MOST_PAGES = 5
_MOST_RUNS = 3


class Search:
    """By name, which spans workflows. Filtered lists of runs come from an index that can be days behind."""

    def __init__(self, client: Client, context: Context, ancestry: Ancestry, branches: Sequence[str]) -> None:
        self._client, self._context, self._ancestry, self._branches = client, context, ancestry, branches
        self._waiting: list[Artifact] = []
        self._is_cut_short = False

    def candidates(self, slug: str, shard: tuple[int, int] | None) -> Iterator[Artifact]:
        """Of the commit or its ancestors: by branch, then the nearest, then the newest."""
        base = self._branches[0]
        listings = [
            self._client.pages("/actions/artifacts?" + urlencode({"name": name, "per_page": 100}), Artifacts)
            for name in artifacts.baseline_names(slug, shard)
        ]
        for _ in range(_MOST_PAGES):
            self._is_cut_short = False
            for listing in listings:
                if page := next(listing, None):
                    self._is_cut_short = True
                    self._add(page.artifacts)
                    yield from self._take([a for a in self._on(base) if _sha(a) == self._ancestry.commit])
            yield from self._take(self._recent(base))
        for branch in self._branches:
            yield from self._ancestors(branch)
        for branch in self._branches:
            self._add(self._shards_of_latest_runs(slug, branch))
            yield from self._ancestors(branch)

    @property
    def is_inconclusive(self) -> bool:
        return self._is_cut_short or self._ancestry.has_given_up

    @property
    def has_unrelated(self) -> bool:
        """Whether the base branch has baselines that are newer than the commit, or of a history since rewritten."""
        return bool(self._on(self._branches[0]))

    def _add(self, listed: Sequence[Artifact]) -> None:
        for artifact in listed:
            run = artifact.workflow_run
            # A fork's run stores artifacts here too, and its branch may have the same name.
            is_ours = run.repository_id is not None and run.head_repository_id == run.repository_id
            # A job that is run again must not be excused by its own first attempt.
            if is_ours and str(run.id) != self._context.run_id:
                self._waiting.append(artifact)

    def _on(self, branch: str) -> list[Artifact]:
        return artifacts.newest_first([each for each in self._waiting if each.workflow_run.head_branch == branch])

    def _take(self, chosen: Sequence[Artifact]) -> Iterator[Artifact]:
        for artifact in chosen:
            self._waiting.remove(artifact)
            yield artifact

    def _recent(self, branch: str) -> list[Artifact]:
        distance = self._ancestry.recent_distance
        related = [artifact for artifact in self._on(branch) if distance(_sha(artifact)) is not None]
        return sorted(related, key=lambda artifact: distance(_sha(artifact)) or 0)

    def _ancestors(self, branch: str) -> Iterator[Artifact]:
        yield from self._take(self._recent(branch))
        for artifact in self._on(branch):
            if self._ancestry.distance(_sha(artifact)) is not None:
                yield from self._take([artifact])

    def _shards_of_latest_runs(self, slug: str, branch: str) -> list[Artifact]:
        """Their names cannot be guessed once the number of shards has changed."""
        if not self._context.workflow_file:
            return []
        query = urlencode({"branch": branch, "per_page": 30})
        try:
            listed = self._client.get(f"/actions/workflows/{quote(self._context.workflow_file)}/runs?{query}", Runs)
        except Refused as error:
            # The pull request adds the workflow.
            if error.status == 404:
                return []
            raise
        runs = (r for r in listed.workflow_runs if r.event in RECORDING_EVENTS and str(r.id) != self._context.run_id)
        stored = [artifact for run in islice(runs, _MOST_RUNS) for artifact in artifacts.of_run(self._client, run.id)]
        return [artifact for artifact in stored if artifacts.sharded_slug(artifact.name) == slug]


def _sha(artifact: Artifact) -> str:
    return artifact.workflow_run.head_sha
