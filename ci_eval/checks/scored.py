"""Checks that give a score and compare it with a threshold."""

from typing import Annotated, Any

from ci_eval.checks.base import Check, Graders, Outcome
from ci_eval.checks.text import TextCheck
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord
from ci_eval.syntax.shapes import ANY, ENTRY_POINT, SHARE, TEXT, either, map_of
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, quote

Threshold = Annotated[float, SHARE, "The lowest score that passes, up to 1."]


def reaches(score: float, threshold: float) -> bool:
    # 1 - 7 / 100 is a hair below 0.93 in floating point.
    return score >= threshold - 1e-12


def contradicts(answer: Any, score: float, threshold: float) -> bool:
    """A grader that was written for another tool may give its verdict beside a score that would pass here."""
    return isinstance(answer, dict) and answer.get("pass") is False and reaches(score, threshold)


def outcome_of(answer: Any, name: str, threshold: float) -> Outcome | None:
    """From what the user's own code gave: a boolean, a score or {score, message}. None for anything else."""
    score, message = (answer.get("score"), answer.get("message")) if isinstance(answer, dict) else (answer, None)
    if not (isinstance(score, int | float) and 0 <= score <= 1) or contradicts(answer, score, threshold):
        return None
    passed = reaches(score, threshold)
    if not message and not passed:
        message = f"Expected {name} to score at least {threshold:g}, but it returned {quote(score)}."
    return Outcome(passed, float(score), clip(jsontext.as_text(message or ""), 2000))


class Similarity(TextCheck):
    """The text is close to this one, by Levenshtein distance. Soft by default."""

    kind = "similarity"
    severity = "soft"
    value: Annotated[str, TEXT]
    at_least: Threshold = 0.8

    def examine(self, value: Any) -> Outcome:
        from rapidfuzz.distance import Levenshtein

        score = Levenshtein.normalized_similarity(self.fold(value), self.fold(self.value))
        if reaches(score, self.at_least):
            return Outcome(True, score)
        wanted = f"at least {self.at_least:g} to {quote(self.value)}"
        return Outcome(False, score, f"Expected a similarity of {wanted}, but {quote(value)} scored {score:.3g}.")


class Python(Check):
    """Your own function, module:name, which gets the record and returns a boolean, a score or {score, message}."""

    kind = "python"
    calls_out = True
    # The Python API also takes the function itself.
    value: Annotated[Any, either(ENTRY_POINT, ANY, callable)._replace(schema=ENTRY_POINT.schema)]
    with_: Annotated[dict[str, Any], map_of(ANY), "Keyword arguments for the function."] = {}
    at_least: Threshold = 1

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        name = getattr(self.value, "__name__", self.value)
        answer = graders.call_function(self.value, record, self.with_)
        if not (outcome := outcome_of(answer, name, self.at_least)):
            raise CannotTell(
                f"{name} returned {quote(answer)}, not true, false, a score from 0 to 1 or {{score, message}}."
            )
        return outcome
