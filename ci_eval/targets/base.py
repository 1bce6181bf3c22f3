"""What every target shares."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from ci_eval.errors import NoResponse
from ci_eval.formats.reading import Reading
from ci_eval.model.run import Run, crash
from ci_eval.syntax.shapes import TEXT, map_of

Env = Annotated[dict[str, str], map_of(TEXT), "Environment variables for the agent, for example to point it at fakes."]


class Place(NamedTuple):
    """Where a target starts."""

    folder: Path
    environment: Mapping[str, str]
    timeout: float
    # How many trials are waiting to run at once.
    parallel: int = 1


class Session:
    """One trial's conversation."""

    def __init__(self, case_id: str, number: int, inputs: Sequence[Any], context: Any, timeout: float) -> None:
        self.case_id, self.number, self.inputs, self.context, self.timeout = case_id, number, inputs, context, timeout
        self.turns: list[Run] = []
        # What the target keeps from turn to turn.
        self.state: Any = None
        self._id = ""

    @property
    def sent(self) -> Sequence[Any]:
        """The inputs so far, ending with this turn's."""
        return self.inputs[: len(self.turns) + 1]

    @property
    def input(self) -> Any:
        return self.inputs[len(self.turns)]

    @property
    def messages(self) -> list[dict[str, Any]]:
        pairs = [pair for turn in self.turns for pair in (("user", turn.input), ("assistant", turn.reply))]
        return [{"role": role, "content": content} for role, content in [*pairs, ("user", self.input)]]

    @property
    def session_id(self) -> str:
        if not self._id:
            from uuid import UUID

            self._id = str(UUID(bytes=os.urandom(16), version=4))
        return self._id

    def envelope(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ENVELOPE}


ENVELOPE = "input", "messages", "session_id", "context"


class Target(Reading):
    """A way to call an agent. One instance serves many trials, on many threads."""

    # Whether the time that `respond` takes is the agent's.
    is_live = True

    def start(self, place: Place) -> None:
        """Raises CannotGate if no trial could work."""

    def begin(self, session: Session) -> None:
        """Make ready for a trial. This time is not the agent's."""

    def respond(self, session: Session) -> Run:
        """Raises NoResponse, or returns a crashed run if there is evidence to keep."""
        raise NotImplementedError

    def end(self, session: Session) -> None:
        pass

    def stop(self) -> None:
        pass

    def send(self, session: Session) -> Run:
        """Take the session's next turn."""
        started = time.perf_counter()
        try:
            if not session.turns:
                self.begin(session)
                started = time.perf_counter()
            run = self.finish(self.respond(session))
        except NoResponse as error:
            run = crash(error)
        except Exception as error:  # Such as a full disk. It must not cost the trials that have finished.
            run = crash(f"The agent could not be called: {type(error).__name__}: {error}")
        run.input = session.input
        if self.is_live:
            run.seconds = round(time.perf_counter() - started, 6)
        session.turns.append(run)
        return run

    def read_beside(self, response: Any, session: Session, observations: list[Any], *, hooked: bool = False) -> Run:
        """Read a response, or the NoResponse in its place, together with the calls that were observed."""
        try:
            if isinstance(response, NoResponse):
                raise response
            run = self.read(response, session.sent, vouched=hooked)
        except NoResponse as error:
            run = crash(error)
            # After a crash, calls that travel beside the response are still all there.
            beside = self.calls_complete and not self.tool_calls and error is response
            run.calls_complete = hooked or beside
        if observations:
            from ci_eval.capture.observed import add_observed

            add_observed(run, observations)
        return run
