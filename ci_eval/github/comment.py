"""One comment for each key on a pull request, updated in place."""

import time
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlencode

from ci_eval.github.client import Client, Refused
from ci_eval.github.context import Context
from ci_eval.github.keys import slug
from ci_eval.github.records import Comment, Pull, User, Viewer


class NotPosted(Exception):
    """There is a reason not to comment, and it is no fault."""


def post(context: Context, key: str, markdown: str) -> None:
    client = Client(context)
    _Thread(client, context, _current_pull(client, context), f"<!-- {slug(key)} -->").write(markdown)


def _current_pull(client: Client, context: Context) -> int:
    if context.pull:
        with suppress(Refused):
            if client.get(f"/pulls/{context.pull.number}", Pull).head.sha not in ("", context.head_sha):
                raise NotPosted("the pull request has a newer commit")
        return context.pull.number
    # The event lists no pull request for a fork, and an uploaded report could name any.
    run = context.event.workflow_run
    if not run or run.event != "pull_request":
        raise NotPosted("the run was not started by a pull request")
    query = urlencode(
        {"state": "open", "head": f"{run.head_repository.owner.login}:{run.head_branch}", "per_page": 100}
    )
    for page in client.pages(f"/pulls?{query}", list[Pull]):
        for pull in page:
            if pull.head.repo.id == run.head_repository.id and pull.head.sha == context.head_sha:
                return pull.number
    raise NotPosted("no open pull request has this run's commit at its head")


class _Thread:
    def __init__(self, client: Client, context: Context, number: int, marker: str) -> None:
        self.client, self.context, self.marker = client, context, marker
        self.url = f"/issues/{number}/comments"

    def write(self, markdown: str) -> None:
        body = {"body": f"{self.marker}\n{markdown}"}
        for tries_left in 2, 1, 0:
            marked = self._marked()
            ours = [comment for comment in marked if comment.user.login in self._logins]
            try:
                if ours:
                    written = self.client.write("PATCH", f"/issues/comments/{ours[0].id}", body, Comment)
                else:
                    written = self.client.write("POST", self.url, body, Comment)
            except Refused as error:
                # A POST that failed may have been stored, and a comment may have been deleted. So look again.
                if not tries_left or not (error.status >= 500 or not error.status or (ours and error.status == 404)):
                    raise
                time.sleep(0.5)
                continue
            # Left by a race, or by a token that could not tell us its name. A stale one could be green.
            for other in marked:
                if other.id != written.id and other.user.login and other.user == written.user:
                    with suppress(Refused):
                        self.client.send("DELETE", f"/issues/comments/{other.id}")
            return

    def _marked(self) -> list[Comment]:
        pages = self.client.pages(f"{self.url}?per_page=100", list[Comment])
        return [comment for page in pages for comment in page if comment.body.partition("\n")[0].strip() == self.marker]

    @cached_property
    def _logins(self) -> tuple[str, ...]:
        """Anyone can paste the marker, so the author must be us."""
        with suppress(Refused):
            if login := self.client.get(f"{self.context.api_url}/user", User).login:
                return (login,)
        with suppress(Refused):
            answer = self.client.write("POST", self.context.graphql_url, {"query": "{ viewer { login } }"}, Viewer)
            if login := answer.data.viewer.login:
                return (login.removesuffix("[bot]") + "[bot]",)
        return "github-actions[bot]", "gitea-actions"
