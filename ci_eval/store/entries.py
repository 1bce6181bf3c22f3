"""The lines of a journal. Each is an entry, and then its trial if it has one."""

import msgspec
from msgspec import Struct

from ci_eval.model.results import Trial
from ci_eval.system.sources import Marks


class Header(Struct, frozen=True, tag="header"):
    """The first line, which says what run this is."""

    # What must be the same for its trials to count in another run, under the words that name a change to it.
    terms: dict[str, str | None]
    # The flags that select cases. It is empty if none does.
    selection: str
    # The agent's files that git does not track.
    files: Marks = {}
    # A digest of each inherited variable.
    variables: dict[str, str] = {}


class Key(Struct, frozen=True, array_like=True):
    case: str
    number: int
    # "play", "replay", "replay again", or "regrade" with a digest of the baseline's trial.
    job: str = "play"


class Saved(Struct, frozen=True, tag="trial", omit_defaults=True):
    """It replaces any earlier entry with its key. With no trial, it takes that one back."""

    # Written as "key", it would make every line look as if it might hold a secret, which is slow to rule out.
    key: Key = msgspec.field(name="of")
    awaits_judge: bool = False
    # For a replay: how it left the stored answers, and the keys of those that are left for the judge.
    difference: str | None = None
    unused: tuple[str, ...] = ()
    # Whether it got any of them, whether it also had answers from the model, and whether the model refused it.
    has_reused: bool = False
    has_sent: bool = False
    was_refused: bool = False
    replaced_now: bool = False
    # Masking may remove the evidence from the record.
    shows_forbidden: bool = False


class Opened(Struct, frozen=True, tag="opened"):
    """A world whose `teardown` is owed."""

    case: str
    number: int
    session_id: str
    folder: str | None


class Closed(Struct, frozen=True, tag="closed"):
    session_id: str


class Pulse(Struct, frozen=True, tag="pulse", omit_defaults=True):
    """The run was alive at this time, and had made this many requests to models since its first start."""

    time: float = 0.0
    sent: int = 0
    reused: int = 0
    # Once it has stopped in good order: the files that it wrote.
    written: list[str] | None = None
    # Code that the agent has loaded since the last pulse, and that the header does not have.
    loaded: Marks = {}


class Unchecked(Struct, frozen=True, tag="unchecked"):
    """A tool ran where no trial could see it. The run that goes on from here may not see that again."""

    name: str
    # A trial has shown it after all, which takes back one earlier entry.
    is_shown: bool = False


class Learnt(Struct, frozen=True, tag="learnt"):
    """The length and digest of each secret that the run came across."""

    secrets: list[tuple[int, str]]
    # Of the key, kept outside the journal, with which the digests of short ones were made.
    key_id: str = ""


Entry = Header | Saved | Opened | Closed | Pulse | Unchecked | Learnt
_LINE = msgspec.json.Decoder(tuple[Entry, Trial | None])


def encode(entry: Entry) -> bytes:
    return msgspec.json.encode([entry, None]) + b"\n"


def decode(line: bytes) -> tuple[Entry, Trial | None] | None:
    """None if the line is damaged."""
    try:
        return _LINE.decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
