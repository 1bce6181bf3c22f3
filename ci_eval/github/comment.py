"""One comment for each key on a pull request, updated in place."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from ci_eval.github.client import Client, Refused
from ci_eval.github.context import Context, dig, slug


class NotPosted(Exception):
    """There is a reason not to comment, and it is no fault."""


def post(context: Context, key: str, markdown: str) -> None:
    client = Client(context)
    _Thread(client, context, _current_pull(client, context), f"<!-- {slug(key)} -->").write(markdown)


def _current_pull(client: Client, context: Context) -> int:
    if context.pull:
        number = int(context.pull["number"])
        with suppress(Refused):
            if dig(client.call("GET", f"/pulls/{number}"), "head", "sha") not in (None, context.head_sha):
                raise NotPosted("the pull request has a newer commit")
        return number
    # The event lists no pull request for a fork, and an uploaded report could name any.
    run = context.event["workflow_run"]
    if run.get("event") != "pull_request":
        raise NotPosted("the run was not started by a pull request")
    head = f"{dig(run, 'head_repository', 'owner', 'login')}:{run.get('head_branch')}"
    for pull in client.pages("/pulls?" + urlencode({"state": "open", "head": head, "per_page": 100})):
        is_same_repository = dig(pull, "head", "repo", "id") == dig(run, "head_repository", "id")
        if is_same_repository and dig(pull, "head", "sha") == context.head_sha:
            return int(pull["number"])
    raise NotPosted("no open pull request has this run's commit at its head")


class _Thread:
    def __init__(self, client: Client, context: Context, number: int, marker: str) -> None:
        self.client, self.context, self.marker = client, context, marker
        self.url = f"/issues/{number}/comments"

    def write(self, markdown: str) -> None:
        body = {"body": f"{self.marker}\n{markdown}"}
        for tries_left in 2, 1, 0:
            marked = self._marked()
            ours = [comment for comment in marked if _author(comment) in self._logins]
            try:
                if ours:
                    written = self.client.call("PATCH", f"/issues/comments/{ours[0]['id']}", body) or ours[0]
                else:
                    written = self.client.call("POST", self.url, body)
            except Refused as error:
                # A POST that failed may have been stored, and a comment may have been deleted. So look again.
                if not tries_left or not (error.status >= 500 or not error.status or (ours and error.status == 404)):
                    raise
                time.sleep(0.5)
                continue
            # Left by a race, or by a token that could not tell us its name. A stale one could be green.
            for other in marked:
                if other["id"] != dig(written, "id") and _author(other) and _author(other) == _author(written):
                    with suppress(Refused):
                        self.client.call("DELETE", f"/issues/comments/{other['id']}")
            return

    def _marked(self) -> list[Any]:
        comments = self.client.pages(f"{self.url}?per_page=100")
        return [
            comment for comment in comments if (dig(comment, "body") or "").partition("\n")[0].strip() == self.marker
        ]

    @cached_property
    def _logins(self) -> tuple[str, ...]:
        """Anyone can paste the marker, so the author must be us."""
        with suppress(Refused):
            if login := dig(self.client.call("GET", f"{self.context.api_url}/user"), "login"):
                return (login,)
        with suppress(Refused):
            answer = self.client.call("POST", self.context.graphql_url, {"query": "{ viewer { login } }"})
            if login := dig(answer, "data", "viewer", "login"):
                return (login.removesuffix("[bot]") + "[bot]",)
        return "github-actions[bot]", "gitea-actions"


def _author(comment: Any) -> Any:
    return dig(comment, "user", "login")
