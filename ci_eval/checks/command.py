"""A check in any language: a program, its exit code, and the score that it may print."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any

from ci_eval.checks.base import PASS, Check, Graders, Outcome, fail
from ci_eval.checks.scored import Threshold, outcome_of
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord
from ci_eval.syntax.shapes import COMMAND
from ci_eval.syntax.templates import as_typed
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, quote

_FORM = '{"score": 0 to 1, "message": "..."} as JSON'
_KEYS = {"score", "message", "pass", "reason"}
# Also as Node and Python print an object that was not made JSON first.
_VERDICT_KEY = re.compile(r"""(?<![\w\\])["']?(?i:score|pass)["']?\s*:""")
_OPENING = re.compile(rf"^\{{|\{{(?=[^{{}}]*?{_VERDICT_KEY.pattern})")
# What is left of an assertion whose bare value was printed.
_NO = re.compile(r"(?i)false|undefined|null|none|nan|0|0?\.\d+|\[object \w+\]|Promise \{.*")
# What other tools call a verdict.
_OTHER_KEYS = "passed", "success", "ok", "valid", "correct", "result", "value"
# As in `score=0`, Ruby's {:score=>0}, a wrapped verdict, or one that was made JSON twice.
_LOW_SCORE = re.compile(r"(?i)\W*(?:(?:result|verdict|grade)\W+)?(?:score|pass)\W+(?:false|0)\b")
# The same, with no sentence around it.
_BARE_FAILURE = re.compile(r"(?i)\W*(?:score|pass)\W*[:=]\W*(?:false|0(?:\.\d+)?)\s*(?:[,}]|$)")
_LOG_KEYS = "level", "levelname", "severity", "msg", "event", "time", "timestamp"


def _read_command(node: Any) -> Any:
    """A placeholder may have put an object or a list in an argument's place. The program gets it as JSON."""
    if isinstance(node, list):
        node = [as_typed(word) if isinstance(word, dict | list) else word for word in node]
    return COMMAND.read(node)


class CommandPasses(Check):
    """This program gets the record as JSON on stdin, and exits with 0. It may print {"score", "message"}."""

    kind = "command"
    calls_out = True
    value: Annotated[list[str], COMMAND._replace(read=_read_command)]
    at_least: Threshold = 1

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        name, ran = clip(" ".join(self.value), 200), graders.run_command(self.value, record)
        if ran.failure:
            return fail(f"{name} {ran.failure}")
        for printed, log in zip(ran.outputs, ran.logs, strict=False):
            if not any(True for _ in _answers_in(printed)) and (misplaced := self._failure_in(log)):
                raise CannotTell(f"{name} exited with 0, but printed {quote(misplaced)} on stderr. Print it on stdout.")
        outcomes = [outcome for printed in ran.outputs for outcome in self._outcomes(name, printed)]
        # Of several, one may be the agent's own text, which the program has repeated.
        return min(outcomes, key=lambda outcome: outcome.score, default=PASS)

    def _failure_in(self, log: str) -> Any:
        """A log may mention any score, so only what has the form of a verdict counts."""
        whole = jsontext.opened(log)
        is_one_object = isinstance(whole, dict) and whole.keys().isdisjoint(_LOG_KEYS)
        for answer in _answers_in(log):
            if isinstance(answer, str) and _BARE_FAILURE.match(answer):
                return answer
            if isinstance(answer, dict) and (is_one_object or answer.keys() <= _KEYS):
                outcome = outcome_of(answer, "", self.at_least)
                if answer.get("pass") is False or (outcome and not outcome.passed):
                    return answer
        return None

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
    last = text.rpartition("\n")[2].strip()
    # JSON.stringify leaves out a score that is undefined.
    lacks_score = isinstance(ending := jsontext.opened(last), dict) and ending.keys() <= {"message", "reason"}
    if lacks_score or _NO.fullmatch(last):
        yield last
    pieces = re.split(r"(?m)^(?=\{)", text)
    found = [answer for piece in pieces if _VERDICT_KEY.search(piece) for answer in _objects_in(piece)]
    if found:
        yield from found
    elif _LOW_SCORE.match(last):
        yield last
    elif _says_no(jsontext.opened(pieces[-1])):
        yield pieces[-1]


def _says_no(ending: Any) -> bool:
    return isinstance(ending, dict) and any(key.lower() in _OTHER_KEYS for key in ending if ending[key] is False)


def _objects_in(piece: str) -> Iterator[Any]:
    end = 0
    for start in (opening.start() for opening in _OPENING.finditer(piece)):
        if start < end:
            continue
        try:
            found, end = _DECODER.raw_decode(piece, start)
        except (ValueError, RecursionError):
            yield piece[start : start + 200]
            return
        # In the middle of a line, an object with other keys is part of a log.
        if ("score" in found or found.get("pass") is False) and (not start or found.keys() <= _KEYS):
            yield found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Go and C# give keys a capital.
    found = {key.lower() if key.lower() in _KEYS else key: value for key, value in pairs}
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
