"""What we read of GitHub's events and answers. A field that is null counts as absent, as Gitea leaves many out."""

import json
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")


def parse(data: str | bytes | bytearray, shape: type[T]) -> T:
    """Raises ValueError."""
    value = json.loads(data or "{}", object_hook=_without_nulls)
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


class User(Struct, frozen=True):
    login: str = ""


class Repository(Struct, frozen=True):
    id: int | None = None
    default_branch: str = ""
    owner: User = User()


class Tip(Struct, frozen=True):
    sha: str = ""
    ref: str = ""
    repo: Repository = Repository()


class Pull(Struct, frozen=True):
    number: int
    head: Tip = Tip()
    base: Tip = Tip()
    locked: bool = False


class MergeGroup(Struct, frozen=True):
    base_sha: str = ""
    base_ref: str = ""


class WorkflowRun(Struct, frozen=True):
    id: int
    event: str = ""
    conclusion: str = ""
    head_sha: str = ""
    head_branch: str = ""
    head_repository: Repository = Repository()


class Runs(Struct, frozen=True):
    workflow_runs: list[WorkflowRun]


class Event(Struct, frozen=True):
    repository: Repository = Repository()
    pull_request: Pull | None = None
    merge_group: MergeGroup | None = None
    workflow_run: WorkflowRun | None = None
    # The branch's tip before a push.
    before: str = ""


class JobContext(Struct, frozen=True):
    """The `job` of a workflow's expressions."""

    check_run_id: int | None = None
    workflow_ref: str = ""


class Job(Struct, frozen=True):
    name: str


class Origin(Struct, frozen=True):
    """The run that stored an artifact."""

    id: int = 0
    repository_id: int | None = None
    head_repository_id: int | None = None
    head_branch: str = ""
    head_sha: str = ""


class Artifact(Struct, frozen=True):
    id: int
    name: str
    expired: bool = False
    created_at: datetime | None = None
    workflow_run: Origin = Origin()


class Artifacts(Struct, frozen=True):
    artifacts: list[Artifact]


class Commit(Struct, frozen=True):
    sha: str
    parents: tuple["Commit", ...] = ()


class CommitRange(Struct, frozen=True):
    ahead_by: int
    behind_by: int


class Comment(Struct, frozen=True):
    id: int = 0
    body: str = ""
    user: User = User()


class ViewerData(Struct, frozen=True):
    viewer: User = User()


class Viewer(Struct, frozen=True):
    data: ViewerData = ViewerData()


class Problem(Struct, frozen=True):
    message: str = ""
