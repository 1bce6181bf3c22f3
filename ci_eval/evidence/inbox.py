"""Where all that is seen beside a trial's responses arrives, and the one place where it joins them."""

from typing import Any, TypeVar

from msgspec import Struct

from ci_eval.errors import Outage
from ci_eval.evidence.observations import Answered, Busy, Chunks, Circumstance, Denied, Frames, Observation, Traffic
from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import Usage
from ci_eval.system.hints import wait_asked

T = TypeVar("T")


class TrialKey(Struct, frozen=True):
    case: str
    # From 0.
    number: int


class Inbox:
    __slots__ = ("_observations", "key")

    def __init__(self, key: TrialKey) -> None:
        self.key = key
        self._observations: list[Observation] = []

    def deliver(self, observation: Observation) -> None:
        """From any thread."""
        self._observations.append(observation)

    def chunks(self) -> list[Any]:
        """What a generator has yielded in this turn."""
        return [chunk for seen in self._observations if isinstance(seen, Chunks) for chunk in seen.value]

    def own_seconds(self, whole: T) -> float | T:
        """A turn's time, without the wait for work that the agent left running."""
        return next((seen.seconds for seen in self._observations if isinstance(seen, Answered)), whole)

    def empty_into(self, draft: Evidence, traffic: Traffic | None, *, is_hooked: bool, is_vouched: bool) -> None:
        """At the end of a turn. Our hooks, or the user's word, may make up for what the response does not show."""
        hooked_usage = self._join_observations(draft) if self._observations else None
        if is_hooked or (is_vouched and not traffic):
            draft.waive()
        if traffic:
            from ci_eval.evidence.traffic import add

            add(traffic, draft, hooked_usage, is_hooked=is_hooked, is_vouched=is_vouched)

    def _join_observations(self, draft: Evidence) -> Usage | None:
        """Gives the tokens of the requests that hooks saw."""
        draft.seconds = self.own_seconds(draft.seconds)
        arrived, self._observations, usage = self._observations, [], None
        if events := [seen for seen in arrived if not isinstance(seen, Circumstance)]:
            from ci_eval.evidence import hooks, merging

            hooked = hooks.read(list(events), waiting=draft.status == "waiting")
            usage = hooked.usage
            merging.merge(hooked, draft)
            for denied in events:
                if isinstance(denied, Denied):
                    merging.deny(denied.name, denied.id, draft)
        draft.frames = next((seen.text for seen in arrived if isinstance(seen, Frames)), "")
        for busy in arrived:
            if isinstance(busy, Busy):
                wait = wait_asked(busy.headers, busy.words)
                draft.outage = Outage(draft.error or busy.words, wait, unreached=busy.unreached)
        return usage
