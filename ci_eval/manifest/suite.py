"""A manifest once it has been read: cases ready to run."""

import os
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ci_eval.checks.base import Check
from ci_eval.errors import Located, RunError
from ci_eval.manifest.reusing import ReuseKeys
from ci_eval.manifest.worlds import User, World
from ci_eval.reuse.rules import MatchRules
from ci_eval.targets.base import Target
from ci_eval.targets.fakes import FakeRules
from ci_eval.verdicts.progress import Rows


class Endpoint(Struct, frozen=True):
    """The target, the judge or the simulator."""

    target: Target
    file: str = ""
    line: int | None = None
    # Why it cannot start: variables that are not set. That matters only once it is needed.
    unset: tuple[Located, ...] = ()
    # What makes this judge the same as another.
    identity: Any = None
    # With its variables filled in, and its secrets masked.
    described: Any = None

    def failure(self, message: str) -> RunError:
        return RunError(Located(self.file, self.line, message) if self.file else message)


class Suite(Struct, frozen=True, eq=False):
    name: str | None
    file: str
    folder: Path
    variables: dict[str, str]
    target: Endpoint
    judge: Endpoint | None
    concurrency: int
    cases: list["Case"]
    # Of what the file says but for `concurrency`, and what its variables and prompts made of the target and the judge.
    fingerprint: str
    reuse: ReuseKeys | None = None
    simulator: Endpoint | None = None
    # The variables whose keys stored answers were asked with, and that are not set.
    missing_keys: frozenset[str] = frozenset()

    @property
    def matching(self) -> MatchRules:
        return MatchRules(self.reuse.ignore if self.reuse else (), self.variables, str(self.folder))

    @property
    def answers_file(self) -> Path | None:
        return self.reuse.file if self.reuse else None

    @property
    def endpoints(self) -> list[Endpoint]:
        return [endpoint for endpoint in (self.target, self.judge, self.simulator) if endpoint]

    @property
    def source_folders(self) -> list[Path]:
        paths = self.target.target.given.get("env", {}).get("PYTHONPATH", "").split(os.pathsep)
        return [self.folder, *(self.folder / path for path in paths if path)]

    @property
    def described(self) -> dict[str, Any]:
        return {endpoint.target.role: endpoint.described for endpoint in self.endpoints}

    @property
    def sees_model(self) -> bool:
        return any(endpoint.target.sees_model for endpoint in self.endpoints)


class Case(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    id: str = ""
    inputs: tuple[Any, ...]
    checks: tuple[Check, ...]
    # Empty unless the case is a conversation.
    turn_checks: tuple[tuple[Check, ...], ...] = ()
    context: Any = None
    timeout: float = 120
    repeat: int = 1
    pass_rate: float | Literal["baseline"] = 1
    tags: tuple[str, ...] = ()
    description: str | None = None
    skip: str | None = None
    line: int = 0
    # The dataset's file, and the line in it.
    row: tuple[str, int] | None = None
    rows: Rows | None = None
    world: World | None = None
    fakes: FakeRules | None = None
    user: User | None = None

    @property
    def opening(self) -> Any:
        return self.inputs[0] if self.inputs else ""

    @property
    def least_turns(self) -> int:
        return len(self.inputs) or 1

    @property
    def least_calls(self) -> int:
        """Of the agent and the simulator."""
        return self.least_turns + bool(self.user)

    @property
    def most_calls(self) -> int:
        """Of the agent, the simulator and the judge, unless one has to be asked again."""
        turns = 2 * self.user.max_turns + 1 if self.user else self.least_turns
        return turns + self.judged_checks

    @cached_property
    def parts(self) -> list[Check]:
        """Its checks, and those inside them."""
        return [part for check in self.all_checks() for part in check.parts()]

    @cached_property
    def kinds(self) -> list[str]:
        return [part.kind for part in self.parts]

    @property
    def judged_checks(self) -> int:
        return self.kinds.count("judge")

    @property
    def is_graded_in_place(self) -> bool:
        """Whether its checks may look at the trial's own worker or world."""
        return self.world is not None or "python" in self.kinds or "command" in self.kinds

    @property
    def minds_late_work(self) -> bool:
        has_budget = "max_total_tokens" in self.kinds or "max_cost" in self.kinds
        return has_budget or self.is_graded_in_place or any(part.reads_calls for part in self.parts)

    @property
    def watched(self) -> list[str]:
        return sorted({name for part in self.parts for name in part.limited_tools})

    def all_checks(self) -> tuple[Check, ...]:
        return (*self.checks, *chain.from_iterable(self.turn_checks))

    def overridden(self, timeout: float | None, repeat: int | None, strict: bool) -> "Case":
        """The case as the command line's flags would have it."""
        case = replace(self, timeout=timeout or self.timeout, repeat=repeat or self.repeat)
        if not strict:
            return case
        checks, *turn_checks = (tuple(c.as_gate for c in scope) for scope in (self.checks, *self.turn_checks))
        return replace(case, checks=checks, turn_checks=tuple(turn_checks))
