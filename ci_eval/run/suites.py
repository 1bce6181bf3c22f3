"""The open suites of one run, and the threads on which their jobs are done."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ci_eval.model.edits import Edit
from ci_eval.model.results import TrialSummary
from ci_eval.run.cases import RunCase
from ci_eval.run.open_suite import OpenSuite, RunState
from ci_eval.run.scheduler import Scheduler
from ci_eval.system import process

J = TypeVar("J")
R = TypeVar("R")
# Given the jobs that have finished, and those that are known to remain.
Progress = Callable[[int, int], None]


class OpenSuites:
    def __init__(self, cases: Sequence[RunCase], run: RunState, progress: Progress) -> None:
        suites = dict.fromkeys(each.suite for each in cases)
        self._open = {suite: OpenSuite([each for each in cases if each.suite is suite], run) for suite in suites}
        self._run, self._progress, self._finished = run, progress, 0

    def start(self) -> None:
        for suite in self._open.values():
            suite.start()

    def schedule(
        self,
        jobs: Sequence[tuple[RunCase, J]],
        work: Callable[[OpenSuite, RunCase, J], R],
        on_finish: Callable[[RunCase, J, R], Iterable[tuple[RunCase, J]] | None],
    ) -> None:
        """One suite after another. `on_finish` may give further jobs of the same case."""

        def finish(job: tuple[RunCase, J], result: R) -> Iterable[tuple[RunCase, J]]:
            self._finished += 1
            return on_finish(*job, result) or ()

        for suite, opened in self._open.items():
            scheduler = Scheduler(
                opened.concurrency, lambda job: work(self._open[job[0].suite], *job), finish, self._tick
            )
            scheduler.run(job for job in jobs if job[0].suite is suite)

    def _tick(self, unfinished: int) -> None:
        self._run.pulse()
        self._progress(self._finished, unfinished)

    def require_up(self) -> None:
        for suite in self._open.values():
            suite.require_up()

    @property
    def set_aside(self) -> int:
        return sum(suite.agent.set_aside for suite in self._open.values())

    @property
    def replays_set_aside(self) -> dict[str, list[TrialSummary]]:
        return {id: trials for suite in self._open.values() for id, trials in suite.replays_set_aside.items()}

    def unchecked_calls(self, earlier: Sequence[str]) -> list[str]:
        return sorted({name for suite in self._open.values() for name in suite.unchecked_calls(earlier)})

    @property
    def edits(self) -> dict[str, list[Edit]]:
        return {id: list(edits) for suite in self._open.values() for id, edits in suite.edits.by_case.items()}

    def close(self) -> None:
        try:
            for suite in self._open.values():
                suite.stop()
        finally:
            process.end_all()
        for suite in self._open.values():
            suite.helpers.close()
        self._run.pulse()
