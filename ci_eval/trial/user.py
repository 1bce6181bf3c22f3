"""What the user says in one trial."""

from collections.abc import Iterator, Sequence
from typing import Any

from ci_eval.errors import Outage
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord
from ci_eval.targets.context import TrialContext
from ci_eval.trial import simulator
from ci_eval.trial.fault import Fault
from ci_eval.trial.grading import expected_statuses
from ci_eval.trial.helpers import Helper


class OpenUser:
    def __init__(self, case: Case, context: TrialContext, helper: Helper | None) -> None:
        self._case, self._context, self._helper = case, context, helper
        self.answers: list[TrialRecord] = []
        self.fault: Fault | None = None
        # They had more to say after the last turn allowed.
        self.was_cut_short = False

    def inputs(self, turns: Sequence[TrialRecord]) -> Iterator[Any]:
        """`turns` grows by one after each."""
        yield from self._case.inputs
        while user := self._case.user:
            try:
                # Also after the last turn allowed, which may have been all that the user needed.
                line = self._next_line(simulator.question_for(user, turns))
            except Outage as outage:
                self.fault = Fault("simulator", f"The simulator gave no usable answer. {outage}")
                return
            if line.input is None:
                return
            if len(turns) >= user.max_turns:
                self.was_cut_short = True
                return
            # A message that ends the conversation may be "yes, go ahead", so it is delivered too.
            yield line.input
            if line.is_last and self._may_leave(turns):
                return

    def _may_leave(self, turns: Sequence[TrialRecord]) -> bool:
        """What an agent must not do mostly comes after its first question, or once a call is approved."""
        is_awaited = simulator.awaiting_approval(turns[-1]) and "waiting" not in expected_statuses(self._case, 0)
        return len(turns) > 1 and not is_awaited

    def _next_line(self, question: simulator.Question) -> simulator.Line:
        helper = self._helper
        assert helper

        def attempt() -> tuple[simulator.Line | None, TrialRecord]:
            for asked in question.prompt, question.prompt + simulator.REMINDER:
                self.answers.append(answer := helper.ask(self._context, asked))
                if line := simulator.line_in(answer, question):
                    break
            return line, answer

        return helper.insist(self._case.id, attempt)
