"""Which commit a change is based on, and how far back another commit lies."""

import re
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote, urlencode

from ci_eval.github.client import Client, Refused
from ci_eval.github.context import Context
from ci_eval.github.records import Commit, CommitRange, Pull
from ci_eval.system import revision

_LISTED_COMMITS = 100
_MOST_COMPARISONS = 5


def merged_base(client: Client, context: Context, pull: Pull) -> str:
    """The merge commit's first parent, since the event's base.sha can lag behind what was merged."""
    header = revision.run_git("cat-file", "commit", context.sha).partition("\n\n")[0]
    parents: list[str] = re.findall(r"(?m)^parent (\w+)$", header)
    if not parents:
        with suppress(Refused):
            parents = [parent.sha for parent in client.get(f"/commits/{context.sha}", Commit).parents]
    return parents[0] if parents[1:] == [pull.head.sha] else pull.base.sha


class Ancestry:
    """From the API, since a checkout usually has one commit."""

    def __init__(self, client: Client, commit: str) -> None:
        self._client, self.commit = client, commit
        self._compared: dict[str, int | None] = {}

    @cached_property
    def _recent(self) -> dict[str, int]:
        query = urlencode({"sha": self.commit, "per_page": _LISTED_COMMITS})
        return {commit.sha: place for place, commit in enumerate(self._client.get(f"/commits?{query}", list[Commit]))}

    @property
    def has_given_up(self) -> bool:
        return len(self._compared) >= _MOST_COMPARISONS

    def recent_distance(self, sha: str) -> int | None:
        """How many commits back it is, if it is among the latest ancestors."""
        return 0 if sha == self.commit else self._recent.get(sha)

    def distance(self, sha: str) -> int | None:
        """A workflow with a `paths` filter may not have run for hundreds of commits. Each costs a call."""
        recent = self.recent_distance(sha)
        if recent is not None or len(self._recent) < _LISTED_COMMITS:
            return recent
        if sha not in self._compared and not self.has_given_up:
            self._compared[sha] = self._compare(sha)
        return self._compared.get(sha)

    def _compare(self, sha: str) -> int | None:
        try:
            between = self._client.get(f"/compare/{quote(sha)}...{quote(self.commit)}?per_page=1", CommitRange)
        except Refused as error:
            # The two have no history in common.
            if error.status == 404:
                return None
            raise
        return None if between.behind_by else between.ahead_by
