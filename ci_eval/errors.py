"""Failures that cross package boundaries, named for what they cost."""

from msgspec import Struct


class Located(Struct):
    """A mistake at a place in a file."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class RunError(Exception):
    """Nothing can be evaluated: a bad manifest, file or baseline, or a target that does not start."""

    def __init__(self, *causes: str | Located) -> None:
        super().__init__("\n".join(map(str, causes)))
        self.causes = causes

    @property
    def problems(self) -> list[Located]:
        return [cause for cause in self.causes if isinstance(cause, Located) and cause.line]


class ProviderDown(RunError):
    """An outage has outlasted its retries."""


class CapReached(RunError):
    """No further trial may start. Those under way are paid for, so they finish."""


# With a variable's name after it, this stands in for a key that stored answers were asked with, and that is not set.
NO_KEY = "ci-eval-has-no-"


class NoKey(CapReached):
    """A request has no stored answer, and no key to be sent with. The message is how it differs, if that is known."""


class NoResponse(Exception):
    """One call gave no usable response."""


class Unreadable(NoResponse):
    """The agent did answer, but we cannot see what it said."""


class Outage(NoResponse):
    """A failure that says "not now". `wait` is the server's hint, in seconds.

    A refusal is of the key or the account, so it is no use to try again.
    """

    def __init__(
        self, words: str, wait: float | None = None, *, unreached: bool = False, is_refusal: bool = False
    ) -> None:
        super().__init__(words)
        self.wait, self.unreached, self.is_refusal = wait, unreached, is_refusal


class CannotTell(Exception):
    """One check lacks the evidence to pass or fail."""


class Interrupted(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number
