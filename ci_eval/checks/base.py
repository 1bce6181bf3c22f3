"""What every check shares."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Protocol, Self

from ci_eval.checks import signatures
from ci_eval.errors import CannotTell
from ci_eval.model.record import GapKind, TrialRecord
from ci_eval.model.results import Severity
from ci_eval.syntax.options import Record
from ci_eval.syntax.shapes import COUNT, FLAG, NAME, Invalid, Shape, choice, plain


class Outcome(NamedTuple):
    passed: bool
    score: float
    message: str = ""


PASS = Outcome(True, 1.0)


def fail(message: str) -> Outcome:
    return Outcome(False, 0.0, message)


def require_no_gap(record: TrialRecord, *kinds: GapKind) -> None:
    if gap := next(filter(None, map(record.gap, kinds)), None):
        raise CannotTell(f"Cannot tell. {gap.reason}")


class Ran(NamedTuple):
    """How a check's program failed, if it did, or else what it printed each time that it was run."""

    failure: str | None
    outputs: Sequence[str] = ()
    # The end of its stderr, each time.
    logs: Sequence[str] = ()


class Graders(Protocol):
    """The user's own graders. Each raises CannotTell when there is no answer."""

    def ask_judge(self, prompt: str) -> TrialRecord: ...

    def call_function(self, function: Any, record: TrialRecord, options: dict[str, Any]) -> Any: ...

    def once(self, key: bytes, examine: Callable[[], str | None]) -> str | None:
        """What examining the judge finds. It is done once in a run."""

    def run_command(self, words: list[str], record: TrialRecord) -> Ran: ...


class Check(Record):
    severity: Annotated[Severity, choice("gate", "soft"), "A failed gate blocks. A soft check only reports."] = "gate"
    label: Annotated[str | None, NAME, "The name that reports show for this check."] = None
    always: Annotated[bool | None, FLAG, "Block on one failed trial, whatever the pass rate."] = None

    # Whether it needs more than the record, and whether that is the judge.
    calls_out = asks_judge = False
    # Whether no later turn could mend its failure.
    only_worsens = False

    @property
    def forbids(self) -> bool:
        """Such a check is `always` by default."""
        return False

    @property
    def reads_calls(self) -> bool:
        return False

    @property
    def limited_tools(self) -> Sequence[str]:
        """The names and globs of the tools of which one more call could fail it."""
        return ()

    @property
    def kinds(self) -> Collection[str]:
        """Its own, and those of the checks inside it."""
        return (self.kind,)

    @property
    def needs_state(self) -> bool:
        return False

    @property
    def names(self) -> list[str]:
        """The names that it spells out, which are no secrets."""
        return [self.label] if self.label else []

    @property
    def is_always(self) -> bool:
        return self.severity == "gate" and (self.forbids if self.always is None else self.always)

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        """Raises CannotTell where the record can neither pass nor fail."""
        raise NotImplementedError

    def parts(self) -> list["Check"]:
        """This check and those inside it."""
        return [self]

    def meaning(self) -> list[Any]:
        """What is checked, apart from its name and severity."""
        return [self.kind, signatures.spelled(self, without=("severity", "label"))]

    # These are worked out once, because a dataset's rows share their checks.

    @cached_property
    def signature(self) -> bytes:
        return signatures.encode(self.meaning())

    @cached_property
    def as_gate(self) -> Self:
        return self.replacing(severity="gate")


def _no_value(node: Any) -> None:
    if plain(node) is not None and plain(node) is not True:
        raise Invalid("takes no value. Write it as a bare word, or with true.")


class BareCheck(Check):
    value: Annotated[None, Shape(_no_value, lambda: {"enum": [True, None]})] = None


class Bounds(Record):
    min: Annotated[int, COUNT, "The least, included."] = 0
    max: Annotated[float, COUNT, "The most, included."] = float("inf")

    def validate(self) -> None:
        if self.min > self.max:
            raise Invalid(f"min ({self.min}) is above max ({self.max})")
        if not self.min and "max" not in self.given:
            raise Invalid("cannot fail. Give it a max, or a min above 0.")
