"""What a Python agent's sessions share, whether it runs in a worker or in this process."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ci_eval.errors import NoResponse, Outage
from ci_eval.evidence.function_runs import is_watched_by_name
from ci_eval.evidence.observations import (
    Answered,
    Busy,
    Called,
    Chunks,
    Circumstance,
    End,
    Frames,
    Held,
    Manual,
    Model,
    Observation,
    Ran,
    Returned,
    Start,
)
from ci_eval.formats import endings
from ci_eval.formats.evidence import Evidence, OnCalls
from ci_eval.formats.framing import from_values
from ci_eval.system.hints import wait_asked
from ci_eval.targets.base import Session, Target
from ci_eval.targets.context import Message


class PythonSession(Session):
    reports_calls_apart = True

    def __init__(self, target: Target, *, is_hooked: bool, tools: Mapping[str, list[str]]) -> None:
        super().__init__(target)
        # Whether the hooks on its framework see every call.
        self.is_hooked = is_hooked
        self._watched = [Evidence(source="tools", covers=frozenset(tools), offered={**tools})] if tools else []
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
        # By agent. One whose model answered later has got past it.
        unmended: dict[str | None, Busy] = {}
        watched = self._watched
        for seen in arrived:
            match seen:
                case Held():
                    watched = [replace(each, held=frozenset(seen.names)) for each in watched]
                case Answered():
                    response = replace(response, seconds=seen.seconds)
                case Frames():
                    response = replace(response, frames=seen.text)
                case Busy():
                    unmended[seen.agent] = seen
                case Model():
                    unmended.pop(seen.agent, None)
        for busy in list(unmended.values())[-1:]:
            response = _after_outage(response, busy)
        return [response, self._hooked(arrived, waiting=response.status == "waiting"), *watched]

    def _hooked(self, arrived: Sequence[Observation], *, waiting: bool) -> Evidence:
        hooked = Evidence(source="hooks")
        if events := [seen for seen in arrived if not isinstance(seen, Circumstance)]:
            from ci_eval.evidence import hooks

            hooked = hooks.read(events, waiting=waiting)
        return replace(hooked, covers="all calls", source="hooks") if self.is_hooked else hooked

    def tell_of_calls(self, on_calls: OnCalls, watched: Sequence[str], arrived: Sequence[Observation]) -> None:
        """If the last of them is one, or the end of one."""
        last = call = arrived[-1]
        if isinstance(last, End | Returned):
            call = next((s for s in reversed(arrived) if isinstance(s, Start | Called) and s.key == last.key), last)
        match call:
            case Start(name=str(name)) | Manual(value={"name": str(name)}):
                names = [name]
            case Ran(name=name) if is_watched_by_name(name, watched):
                names = [name]
            case Called() as called:
                names = called.names
            case _:
                return
        on_calls(names, lambda: [self._hooked(arrived, waiting=False), *self._watched], have_ended=call is not last)


def _after_outage(response: Evidence, busy: Busy) -> Evidence:
    # A server may refuse a malformed call of its model's with a 500.
    if response.status == "refused" or endings.is_rejected_call(busy.words):
        return response
    words = busy.words if response.has_response else response.error or busy.words
    outage = Outage(words, wait_asked(busy.headers, busy.words), unreached=busy.unreached, is_refusal=busy.is_refusal)
    # Whatever the agent made of it, such as an apology, is no answer to grade.
    return response.crashed(outage, waivable=True) if response.has_response else replace(response, outage=outage)
