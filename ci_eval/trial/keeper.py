"""What a trial tells of itself while it is under way, so that a run which is lost can go on from there."""

from ci_eval.model.results import Trial
from ci_eval.targets.context import TrialContext


class Keeper:
    """This one keeps nothing."""

    is_keeping = False

    def keep(self, trial: Trial, context: TrialContext, *, awaits_judge: bool) -> None:
        """The trial as it is to count if it gets no further."""

    def take_back(self) -> None:
        """What was kept of it no longer holds."""

    def note_opened(self, context: TrialContext, folder: str | None) -> None:
        """Its world's `teardown` is owed from now on."""

    def note_closed(self, context: TrialContext) -> None:
        pass
