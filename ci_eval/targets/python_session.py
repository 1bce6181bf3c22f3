"""What a Python agent's sessions share, whether it runs in a worker or in this process."""

from typing import Any

from msgspec.structs import replace

from ci_eval.errors import NoResponse, Outage
from ci_eval.evidence.observations import Answered, Busy, Chunks, Circumstance, Frames, Observation
from ci_eval.formats import endings
from ci_eval.formats.evidence import Evidence
from ci_eval.formats.framing import from_values
from ci_eval.system.hints import wait_asked
from ci_eval.targets.base import Session, Target
from ci_eval.targets.context import Message


class PythonSession(Session):
    reports_calls_apart = True

    def __init__(self, target: Target, *, is_hooked: bool) -> None:
        super().__init__(target)
        # Whether the hooks on its framework see every call.
        self.is_hooked = is_hooked
        # Those of the turn that is being played.
        self.observations: list[Observation] = []

    def read_answer(self, message: Message, answer: Any) -> Evidence:
        """`answer` is the response, or the NoResponse in its place."""
        if isinstance(answer, NoResponse):
            chunks = [chunk for seen in self.observations if isinstance(seen, Chunks) for chunk in seen.value]
            is_text = all(isinstance(chunk, str) for chunk in chunks)
            return self.broke_off(message, answer, "".join(chunks) if is_text else from_values(chunks))
        try:
            return self.read(message, answer)
        except NoResponse as error:
            return self.broke_off(message, error)

    def with_own_sources(self, response: Evidence) -> list[Evidence]:
        arrived, self.observations = self.observations, []
        for seen in arrived:
            match seen:
                case Answered():
                    response = replace(response, seconds=seen.seconds)
                case Frames():
                    response = replace(response, frames=seen.text)
                # A server may refuse a malformed call of its model's with a 500.
                case Busy() if response.status != "refused" and not endings.is_rejected_call(seen.words):
                    words, wait = response.error or seen.words, wait_asked(seen.headers, seen.words)
                    outage = Outage(words, wait, unreached=seen.unreached, is_refusal=seen.is_refusal)
                    response = replace(response, outage=outage)
        hooked = Evidence(source="hooks")
        if events := [seen for seen in arrived if not isinstance(seen, Circumstance)]:
            from ci_eval.evidence import hooks

            hooked = hooks.read(events, waiting=response.status == "waiting")
        return [response, replace(hooked, covers="all calls") if self.is_hooked else hooked]
