"""The open targets and the threads of one run, across its suites."""

from collections.abc import Callable, Sequence
from typing import Self

from msgspec.structs import replace

from ci_eval.manifest.suite import Suite
from ci_eval.model.results import Trial
from ci_eval.run import baseline
from ci_eval.run.player import Player, Shared
from ci_eval.run.reuse import Rehearsal
from ci_eval.run.scheduler import Scheduler
from ci_eval.run.tally import Tally
from ci_eval.system import process
from ci_eval.verdicts.regression import Wanted

# Given the trials that have finished, and those that are known to remain.
Progress = Callable[[int, int], None]


class Stage:
    def __init__(self, tallies: Sequence[Tally], shared: Shared, progress: Progress) -> None:
        self._progress = progress
        self._players = {suite: Player(suite, its_tallies, shared) for suite, its_tallies in _by_suite(tallies).items()}
        self._schedulers = {
            suite: Scheduler(player.concurrency, player.play, self._tick) for suite, player in self._players.items()
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        try:
            for player in self._players.values():
                player.stop()
        finally:
            process.end_all()
        for player in self._players.values():
            player.close()

    def start(self) -> None:
        for player in self._players.values():
            player.start()

    def play(self, tallies: Sequence[Tally], wanted: Wanted) -> None:
        for suite, its_tallies in _by_suite(tallies).items():
            self._schedulers[suite].run(its_tallies, wanted)

    def regrade(self, tallies: Sequence[Tally]) -> None:
        """Grade the baseline's trials of these cases again."""
        for suite, its_tallies in _by_suite(tallies).items():
            player = self._players[suite]
            # A masked run no longer has the text that its checks saw.
            copies = {t: replace(t, trials=[]) for t in its_tallies if not any(old.masked for old in _old_trials(t))}
            scheduler = Scheduler(player.concurrency, player.regrade, self._tick)
            scheduler.run(list(copies.values()), lambda copy: len(_old_trials(copy)) - len(copy.trials))
            for tally in its_tallies:
                trials = copies[tally].trials if tally in copies else None
                baseline.take_regraded(tally, trials if trials and not _lost_evidence(tally, trials) else None)

    def rehearse(self, rehearsals: Sequence[Rehearsal]) -> None:
        # The scheduler gets copies, since what a rehearsal plays may not become the case's trials.
        by_copy = {replace(rehearsal.tally, trials=[]): rehearsal for rehearsal in rehearsals}

        def play(copy: Tally, number: int) -> Trial:
            return self._players[copy.suite].rehearse(by_copy[copy], number)

        for suite, copies in _by_suite(list(by_copy)).items():
            Scheduler(self._players[suite].concurrency, play, self._tick).run(
                copies, lambda copy: by_copy[copy].wanted()
            )

    def require_up(self) -> None:
        for player in self._players.values():
            player.require_up()

    @property
    def set_aside(self) -> int:
        return sum(player.set_aside for player in self._players.values())

    def _tick(self, unfinished: int) -> None:
        self._progress(sum(scheduler.finished for scheduler in self._schedulers.values()), unfinished)


def _old_trials(tally: Tally) -> list[Trial]:
    return tally.old.trials if tally.old else []


def _lost_evidence(tally: Tally, trials: list[Trial]) -> bool:
    """A gate that cannot be evaluated on a stored run must not make the baseline look worse than it was."""
    pairs = zip(_old_trials(tally), trials, strict=True)
    return any(old.passed and new.verdict == "errored" for old, new in pairs)


def _by_suite(tallies: Sequence[Tally]) -> dict[Suite, list[Tally]]:
    groups: dict[Suite, list[Tally]] = {}
    for tally in tallies:
        groups.setdefault(tally.suite, []).append(tally)
    return groups
