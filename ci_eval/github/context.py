"""The workflow run that we are part of, from the standard variables and the event file."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from ci_eval.errors import CannotGate
from ci_eval.system import files


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class Context:
    def __init__(self, token: str | None = None) -> None:
        get = os.environ.get
        self.token = (token or get("GITHUB_TOKEN") or "").strip()
        self.repository = get("GITHUB_REPOSITORY", "")
        self.api_url = (get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        self.graphql_url = get("GITHUB_GRAPHQL_URL") or f"{self.api_url}/graphql"
        self.event_name, self.sha = get("GITHUB_EVENT_NAME", ""), get("GITHUB_SHA", "")
        self.workflow_file = get("GITHUB_WORKFLOW_REF", "").partition("@")[0].rpartition("/")[2]
        try:
            self.event = json.loads(files.read_text(Path(get("GITHUB_EVENT_PATH", ""))))
        except (CannotGate, ValueError):
            self.event = {}
        self.pull = dig(self.event, "pull_request")
        self.default_branch = dig(self.event, "repository", "default_branch")
        self.head_sha = dig(self.pull, "head", "sha") or dig(self.event, "workflow_run", "head_sha") or self.sha
        run_id = dig(self.event, "workflow_run", "id") or get("GITHUB_RUN_ID")
        server = get("GITHUB_SERVER_URL") or "https://github.com"
        self.run_url = f"{server}/{self.repository}/actions/runs/{run_id}" if run_id else None

    @property
    def is_fork(self) -> bool:
        """A head repository that has been deleted counts as one."""
        return bool(self.pull) and dig(self.pull, "head", "repo", "id") != dig(self.pull, "base", "repo", "id")

    @property
    def is_push_to_default_branch(self) -> bool:
        ref = dig(self.event, "ref") or os.environ.get("GITHUB_REF")
        return self.event_name == "push" and ref == f"refs/heads/{self.default_branch}"


def default_key(*more: str) -> str:
    return " ".join(filter(None, [os.environ.get("GITHUB_WORKFLOW"), os.environ.get("GITHUB_JOB"), *more]))


def slug(key: str) -> str:
    """A name for the key that is safe in an artifact's name and in an HTML comment."""
    words = re.sub("[^A-Za-z0-9]+", "-", key)[:60].strip("-")
    return "-".join(filter(None, ["ci-eval", words, hashlib.sha256(key.encode(errors="replace")).hexdigest()[:8]]))
