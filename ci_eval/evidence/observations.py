"""What hooks, `record_tool_call` and the tool log tell us while a trial runs. `worker.recorder` sends these."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from ci_eval.model.record import Offer
from ci_eval.text import jsontext


class _Observation(Struct, tag_field="kind", tag=str.lower):
    pass


class Model(_Observation):
    """A model's message or response, in a known format."""

    value: Any
    agent: str | None = None
    # The name of the agent whose model it is, if that is no sub-agent.
    speaker: str | None = None


class Start(_Observation):
    key: str
    name: str | None = None
    id: str | None = None
    arguments: Any = None
    agent: str | None = None


class End(_Observation):
    key: str
    value: Any = None
    # None where the hook cannot tell.
    failed: bool | None = False
    # Whether the call got as far as the tool, and the arguments that were changed on the way.
    ran: bool = True
    changed: dict[str, Any] = {}


class Failure(_Observation):
    """A tool has failed, though its framework may go on as if it had not."""

    name: str
    id: str | None = None
    value: Any = None
    # Its arguments were accepted.
    ran: bool = True


class Runnable(_Observation):
    """These tools cannot be run by their framework without a Start."""

    names: list[str]
    # A call with no Start was not run some other way.
    is_sure: bool = False


class Asking(_Observation):
    """A request to the model has begun. A Model follows, unless it fails or is cancelled."""


class Pause(_Observation):
    key: str


class Denied(_Observation):
    name: str
    id: str | None = None


class Manual(_Observation):
    value: Any


class Called(_Observation):
    """A function in `tools` has begun. `names` has its name, and perhaps one more."""

    key: str
    names: list[str]
    place: str
    arguments: Any = None


class Returned(_Observation):
    key: str
    value: Any = None
    # None where its work may go on.
    failed: bool | None = False


class Faked(_Observation):
    """A fake has answered a running call to this tool."""

    name: str


class Stopped(_Observation):
    """A faked tool was about to run in a child process."""

    reason: str


class Ran(_Observation):
    """See `FunctionRuns`."""

    name: str
    place: str
    times: int
    is_cut: bool
    hooked: int


class Restart(_Observation):
    """The framework's run began again, so what its hooks saw is void."""


class Offered(_Observation, tag="offer"):
    tools: Offer


class Unseen(_Observation, tag="gap"):
    reason: str = "A call was recorded that cannot be read."
    about: list[Literal["calls", "tokens", "text", "changes"]] = msgspec.field(default_factory=lambda: ["calls"])
    waivable: bool = False
    tool: str | None = None
    # The names of a call that came outside any turn, and its arguments as JSON.
    called: tuple[str, ...] = ()
    arguments: str | None = None


class Chunks(_Observation):
    """What a generator has yielded, in case it never finishes."""

    value: list[Any]


class Answered(_Observation):
    """The agent's own time, which ends before the wait for work that it left running."""

    seconds: float


class Busy(_Observation):
    """The model's provider said "not now", or refused the key."""

    words: str
    headers: dict[str, str] = {}
    unreached: bool = False
    is_refusal: bool = False
    agent: str | None = None


class Frames(_Observation):
    """Where in the user's own code the agent crashed."""

    text: str


class Held(_Observation):
    """A framework calls these functions in `tools` itself, so a call that reaches none of them has not run."""

    names: list[str]


class Retire(_Observation):
    """The worker still has work of this trial, so it must not play another."""


# These say how a turn went. The others are its events.
Circumstance = Chunks | Answered | Busy | Frames | Held | Retire
Reported = (
    Asking | Model | Start | End | Failure | Runnable | Pause | Denied | Manual | Ran | Restart | Offered | Unseen
)
Observation = Reported | Called | Returned | Faked | Stopped | Circumstance


class _Holder(Struct, array_like=True):
    """msgspec works out a Struct's types once, and a bare union's at each call."""

    observation: Observation


def parse(text: str) -> Observation:
    try:
        return msgspec.convert([jsontext.parse(text)], _Holder).observation
    except (ValueError, msgspec.ValidationError):
        return Unseen()
