"""Rules that answer in place of a tool."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from ci_eval.checks.matching import ARGUMENTS, fit
from ci_eval.evidence.tool_names import is_glob
from ci_eval.syntax.options import Record, record_shape
from ci_eval.syntax.shapes import ANY, NAME, Invalid, map_of, number, one_or_more


class Rule(Record):
    with_: Annotated[Any, ARGUMENTS, "The arguments of the calls that it answers."] = None
    returns: Annotated[Any, ANY, "The tool's result."] = None
    raises: Annotated[str | None, NAME, "The tool's error."] = None
    times: Annotated[int | None, number(1, whole=True), "How many calls it answers in a trial."] = None

    def validate(self) -> None:
        if ("returns" in self.given) == ("raises" in self.given):
            raise Invalid("a fake needs either `returns` or `raises`")


FakeRules = dict[str, list[Rule]]


def _named(rules: FakeRules) -> FakeRules:
    if glob := next(filter(is_glob, rules), None):
        raise Invalid(f'"{glob}" is a pattern, and a fake needs the name of one tool')
    return rules


FAKES = map_of(one_or_more(record_shape(Rule))).then(_named)


class Fakes:
    """The rules as one trial uses them up."""

    def __init__(self, rules: FakeRules) -> None:
        self.rules = rules
        # The names that a worker has said it stands in front of.
        self.fronted: set[str] = set()
        self._uses: Counter[tuple[str, int]] = Counter()

    def answer(self, name: str, arguments: Any) -> dict[str, Any]:
        """Either {"returns": value} or {"raises": text}."""
        for place, rule in enumerate(self.rules.get(name, ())):
            if self._uses[name, place] != rule.times and (not rule.with_ or fit(rule.with_, arguments) is True):
                self._uses[name, place] += 1
                return {"raises": rule.raises} if rule.raises else {"returns": rule.returns}
        return {"raises": f"No fake of {name} matches this call."}


def offer_fault(rules: FakeRules, can_fake: Callable[[str], bool], offered: Iterable[str]) -> str | None:
    """Why a model must not be offered these tools."""
    for name in offered:
        if name in rules and not can_fake(name):
            return (
                f"The model was not asked. It would have been offered {name}, which has a fake, and nothing stands in "
                "front of that tool. Name its function in `tools`, or its server in `mcp`."
            )
    return None
