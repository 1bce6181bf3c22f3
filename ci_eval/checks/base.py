"""What every check shares."""

from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

import msgspec

from ci_eval.errors import Unsettled
from ci_eval.model.results import CheckResult, Severity
from ci_eval.model.run import Run
from ci_eval.syntax.options import Record
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import COUNT, FLAG, NAME, Invalid, Shape, choice, plain
from ci_eval.text import jsontext
from ci_eval.text.wording import suggest


class Outcome(NamedTuple):
    passed: bool
    score: float
    message: str = ""


PASS = Outcome(True, 1.0)


def fail(message: str) -> Outcome:
    return Outcome(False, 0.0, message)


def hidden_calls(run: Run) -> Unsettled:
    if run.crashed:
        return Unsettled("Cannot tell: the agent may have made calls before it crashed.")
    return Unsettled(
        "Cannot tell: the response does not show all of the agent's tool calls. To expose them, return the message "
        'list or {"reply", "tool_calls"}, or set `tool_calls: PATH` on the target. If the calls shown or recorded '
        "with record_tool_call are all of them, set `calls_complete: true`."
    )


class Graders(Protocol):
    """The user's own graders. Both raise Unsettled when there is no answer."""

    def ask_judge(self, prompt: str) -> Run: ...

    def call_function(self, function: Any, run: Run, options: dict[str, Any]) -> Any: ...


class Check(Record):
    severity: Annotated[Severity, choice("gate", "soft"), "A failed gate blocks. A soft check only reports."] = "gate"
    label: Annotated[str | None, NAME, "The name that reports show for this check."] = None
    always: Annotated[bool | None, FLAG, "Block on one failed trial, whatever the pass rate."] = None

    # A check that forbids something is `always` by default.
    forbids = False
    reads_calls = False
    # The encoded meaning and the result of a plain pass, kept because a dataset's rows share their checks.
    signature = b""
    passing: CheckResult | None = None

    @property
    def is_always(self) -> bool:
        return self.severity == "gate" and (self.forbids if self.always is None else self.always)

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        """Raises Unsettled where the run can neither pass nor fail."""
        raise NotImplementedError

    def parts(self) -> list["Check"]:
        """This check and those inside it."""
        return [self]

    def meaning(self) -> list[Any]:
        """What is checked, apart from its name and severity."""
        return [self.kind, {k: v for k, v in self.given.items() if k not in ("severity", "label")}]


def _no_value(node: Any) -> None:
    if plain(node) is not None and plain(node) is not True:
        raise Invalid("takes no value. Write it as a bare word, or with true.")


class BareCheck(Check):
    value: Annotated[None, Shape(_no_value, lambda: {"enum": [True, None]})] = None


class Bounds(Record):
    min: Annotated[int, COUNT, "The least, included."] = 0
    max: Annotated[float, COUNT, "The most, included."] = float("inf")

    def prepare(self) -> None:
        if self.min > self.max:
            raise Invalid(f"min ({self.min}) is above max ({self.max})")
        if not self.min and "max" not in self.given:
            raise Invalid("cannot fail. Give it a max, or a min above 0.")


_READABLE = ("reply", "input", "metadata", "tool_calls", "status", "error", "usage", "cost", "seconds")


def _part_of_run(path: Lookup) -> Lookup:
    if path.first not in _READABLE:
        raise Invalid(f'a run has no "{path.first}". {suggest(path.first, _READABLE)}')
    return path


class ValueCheck(Check):
    """A check on the reply, or on another value in the run."""

    of: Annotated[Lookup | None, PATH.then(_part_of_run), "What to read instead of the reply, such as metadata."] = None

    # A pass stands even if the agent made more calls than we saw.
    finds: ClassVar[bool] = False

    def prepare(self) -> None:
        self.reads_calls = bool(self.of and self.of.first == "tool_calls")

    def examine(self, value: Any) -> Outcome:
        raise NotImplementedError

    def evaluate(self, run: Run, graders: Graders) -> Outcome:
        if self.forbids and run.turns and (not self.of or self.of.first == "reply"):
            outcomes = (self.evaluate(turn, graders) for turn in run.turns)
            return next((outcome for outcome in outcomes if not outcome.passed), PASS)
        if not self.of:
            return self.examine(run.reply)
        value = self.subject(run)
        outcome = self.settled(run, self.examine(value))
        if outcome.passed and self.forbids and self.reads_calls and "arguments" in self.of.text:
            # A path that names several values passes over the calls that it cannot enter.
            skips = self.of.many and any(not isinstance(call.arguments, dict) for call in run.tool_calls)
            if skips or (value is None and self.of.text.endswith("arguments")):
                raise Unsettled("Cannot tell: the arguments of a call were not recorded, or are not a JSON object.")
        return outcome

    def subject(self, run: Run) -> Any:
        if not self.of:
            return run.reply
        part = getattr(run, self.of.first)
        part = list(map(msgspec.structs.asdict, part)) if self.reads_calls else msgspec.to_builtins(part)
        try:
            return self.of.pick({self.of.first: jsontext.opened(part) if self.of.query else part}, through_text=True)
        except LookupError:
            if self.reads_calls and not run.calls_complete:
                raise hidden_calls(run) from None
            raise Unsettled(f'The run has nothing at "{self.of.text}".') from None

    def settled(self, run: Run, outcome: Outcome) -> Outcome:
        """The outcome, unless calls that we did not see could overturn it."""
        if not self.of or not self.reads_calls or run.calls_complete:
            return outcome
        one_call = not self.of.many and not self.of.text.endswith("tool_calls")
        if (not outcome.passed) if self.forbids else (one_call or (self.finds and outcome.passed)):
            return outcome
        raise hidden_calls(run)
