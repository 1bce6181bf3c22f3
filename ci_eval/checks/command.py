"""A check in any language: a program, its exit code, and the score that it may print."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from ci_eval.checks.base import PASS, Check, Graders, Outcome, fail
from ci_eval.checks.scored import Threshold, outcome_of
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord
from ci_eval.syntax.shapes import COMMAND
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, quote

_FORM = '{"score": 0 to 1, "message": "..."} as JSON'
_KEYS = {"score", "message", "pass", "reason"}
# Also as Node and Python print an object that was not made JSON first.
_OPENING = re.compile(rf"""\{{\s*["']?(?:{"|".join(_KEYS)})["']?\s*:""")
# What is left of an assertion whose bare value was printed.
_NO = re.compile(r"(?i)false|undefined|null|none|nan|0|0?\.\d+|\[object \w+\]|Promise \{.*")


class CommandPasses(Check):
    """This program gets the record as JSON on stdin, and exits with 0. It may print {"score", "message"}."""

    kind = "command"
    value: Annotated[list[str], COMMAND]
    at_least: Threshold = 1

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        name, ran = clip(" ".join(self.value), 200), graders.run_command(self.value, record)
        if ran.failure:
            return fail(f"{name} {ran.failure}")
        outcomes = [outcome for printed in ran.outputs for outcome in self._outcomes(name, printed)]
        # Of several, one may be the agent's own text, which the program has repeated.
        return min(outcomes, key=lambda outcome: outcome.score, default=PASS)

    def _outcomes(self, name: str, printed: str) -> Iterator[Outcome]:
        outcome = None
        for answer in _answers_in(printed):
            is_clear = isinstance(answer, dict) and answer.get("pass", True) is True
            if not (is_clear and (outcome := outcome_of(answer, name, self.at_least))):
                raise CannotTell(f"{name} exited with 0, but printed {quote(answer)}. For a verdict, print {_FORM}.")
            yield outcome
        if not outcome and "at_least" in self.given:
            raise CannotTell(f"{name} printed no score, which `at_least` needs. Print {_FORM}.")


def _answers_in(printed: str) -> Iterator[Any]:
    """All that seems meant as a verdict, as text where it cannot be read. The rest is a log, such as a test suite's."""
    # Windows PowerShell prints UTF-16, and Node colours a bare value.
    text = re.sub(r"\x1b\[[0-9;]*m|[\0\ufeff\ufffd]", "", printed).strip()
    if isinstance(whole := _object(text), dict):
        yield from [whole] if _is_answer(whole) else []
        return
    before, _, last = text.rpartition("\n")
    if isinstance(ending := _object(last), dict):
        text = before
        yield from [ending] if _is_answer(ending) else []
    elif _NO.fullmatch(last.strip()):
        yield last.strip()
    for start in (opening.start() for opening in _OPENING.finditer(text)):
        if (found := _object_at(text, start)) is None:
            yield text[start : start + 200]
        elif _is_answer(found) and (found.keys() <= _KEYS or text[start - 1 : start] in ("", "\n")):
            yield found


def _is_answer(value: dict[str, Any]) -> bool:
    # JSON.stringify leaves out a score that is undefined.
    return "score" in value or isinstance(value.get("pass"), bool) or value.keys() <= _KEYS


def _object(text: str) -> Any:
    return jsontext.opened(text, jsontext.EXACT)


def _object_at(text: str, start: int) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = jsontext.EXACT.raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None
    return found
