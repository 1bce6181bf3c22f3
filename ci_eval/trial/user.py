"""What the user says in one trial."""

from collections.abc import Iterator, Sequence
from typing import Any

from ci_eval.errors import Outage
from ci_eval.manifest.suite import Case
from ci_eval.model.record import TrialRecord
from ci_eval.targets.context import TrialContext
from ci_eval.trial import simulator
from ci_eval.trial.fault import Fault
from ci_eval.trial.helpers import Helper


class User:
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
                line = self._next_line(simulator.prompt_for(user, turns), is_first=not turns)
            except Outage as outage:
                self.fault = Fault("simulator", f"The simulator gave no usable answer. {outage}")
                return
            if line.text.strip() and len(turns) >= user.max_turns:
                self.was_cut_short = True
                return
            # A message that ends the conversation may be "yes, go ahead", so it is delivered too.
            if line.text.strip():
                yield line.text
            if line.is_last:
                return

    def _next_line(self, prompt: str, *, is_first: bool) -> simulator.Line:
        helper = self._helper
        assert helper

        def attempt() -> tuple[simulator.Line | None, TrialRecord]:
            for asked in prompt, prompt + simulator.REMINDER:
                self.answers.append(answer := helper.ask(self._context, asked))
                if line := simulator.line_in(answer, is_first=is_first):
                    break
            return line, answer

        return helper.insist(self._case.id, attempt)
