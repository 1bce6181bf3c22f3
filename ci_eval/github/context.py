"""The workflow run that we are part of, from the standard variables and the event file."""

import os
from pathlib import Path

from ci_eval.errors import RunError
from ci_eval.github.records import Event, parse
from ci_eval.system import files


class Context:
    def __init__(self, token: str | None = None) -> None:
        get = os.environ.get
        self.token = (token or get("GITHUB_TOKEN") or "").strip()
        self.repository = get("GITHUB_REPOSITORY", "")
        self.api_url = (get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        self.graphql_url = get("GITHUB_GRAPHQL_URL") or f"{self.api_url}/graphql"
        self.event_name, self.sha = get("GITHUB_EVENT_NAME", ""), get("GITHUB_SHA", "")
        self.run_id, self.workflow_ref = get("GITHUB_RUN_ID", ""), get("GITHUB_WORKFLOW_REF", "")
        self.is_dependabot = get("GITHUB_ACTOR") == "dependabot[bot]"
        try:
            self.event = parse(files.read_text(Path(get("GITHUB_EVENT_PATH", ""))), Event)
        except (RunError, ValueError):
            self.event = Event()
        self.pull, earlier_run = self.event.pull_request, self.event.workflow_run
        self.head_sha = self.pull.head.sha if self.pull else earlier_run.head_sha if earlier_run else self.sha
        ref = get("GITHUB_REF", "")
        # Empty for a tag or a pull request.
        self.branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""
        # A schedule runs on the default branch, and its event may name no repository.
        self.default_branch = self.branch if self.event_name == "schedule" else self.event.repository.default_branch
        shown_run = earlier_run.id if earlier_run else self.run_id
        server = get("GITHUB_SERVER_URL") or "https://github.com"
        self.run_url = f"{server}/{self.repository}/actions/runs/{shown_run}" if shown_run else None

    @property
    def is_fork(self) -> bool:
        """A head repository that has been deleted counts as one."""
        return self.pull is not None and self.pull.head.repo.id != self.pull.base.repo.id

    @property
    def workflow_file(self) -> str:
        return self.workflow_ref.partition("@")[0].rpartition("/")[2]
