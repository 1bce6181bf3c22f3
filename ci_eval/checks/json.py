"""Checks on JSON."""

import re
from typing import Annotated, Any

from ci_eval.checks.base import PASS, BareCheck, Graders, Outcome, fail
from ci_eval.checks.matching import ABSENT, equal
from ci_eval.checks.schemas import SCHEMA, Schema
from ci_eval.checks.values import ValueCheck
from ci_eval.errors import CannotTell
from ci_eval.model.record import TrialRecord
from ci_eval.model.states import member
from ci_eval.syntax.paths import PATH, Lookup
from ci_eval.syntax.shapes import ANY, FLAG, Invalid, number
from ci_eval.text import jsontext
from ci_eval.text.wording import clip, contrast, quote

# In characters.
_SHORT = 200
_FENCE = re.compile(r"```[\w+-]{0,20}[ \t]*\r?\n(.*)```", re.DOTALL)


class JsonCheck(ValueCheck):
    unfence: Annotated[bool, FLAG, "Read the JSON inside a Markdown code fence."] = False

    def inspect(self, document: Any) -> Outcome:
        return PASS

    def examine(self, value: Any) -> Outcome:
        if not isinstance(value, str):
            return self.inspect(value)
        fenced = _FENCE.match(value, value.find("```")) if "```" in value else None
        # Valid JSON has no raw line break inside text, so a fence that matches is not within the JSON.
        try:
            document = jsontext.parse(fenced[1] if fenced and self.unfence else value, jsontext.STRICT)
        except jsontext.TooDeep as error:
            raise CannotTell(f"The JSON is {error}, which is the limit.") from None
        except ValueError as error:
            hint = ". It is in a code fence: add `unfence: true` to read it." if fenced and not self.unfence else ""
            return fail(f"Output is not valid JSON: {error}{hint}")
        return self.inspect(document)


class Json(JsonCheck, BareCheck):
    """The text is strict JSON."""

    kind = "json"


class JsonPath(JsonCheck):
    """This path exists in the JSON, and every value there matches."""

    kind = "json_path"
    value: Annotated[Lookup, PATH]
    equals: Annotated[Any, ANY, "The whole value, of the same type."] = ABSENT
    min: Annotated[float | None, number(None), "The least number, included."] = None
    max: Annotated[float | None, number(None), "The greatest number, included."] = None
    ignore_case: Annotated[bool, FLAG, "Treat upper and lower case alike in `equals`."] = False

    def validate(self) -> None:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Invalid(f"min ({self.min}) is above max ({self.max})")

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        outcome = super().evaluate(record, graders)
        is_beside_reply = not outcome.passed and not self.of and record.metadata and self.value.find(record.metadata)
        if is_beside_reply and isinstance(jsontext.opened(record.reply), str):
            return fail(f"{outcome.message}. The response has this path beside its reply: add `of: metadata`.")
        return outcome

    def inspect(self, document: Any) -> Outcome:
        found = self.value.find(document)
        if not found:
            return fail(f'Expected JSON path "{self.value.text}" to exist, but received {quote(document)}.')
        for value in found:
            if self.equals is not ABSENT and not self._equal(self.equals, value):
                return fail(f'Expected JSON path "{self.value.text}" to equal {self._contrasted(value)}')
            if wanted := self._unmet(value):
                return fail(f'Expected JSON path "{self.value.text}" to {wanted}, but received {quote(value)}.')
        return PASS

    def _equal(self, wanted: Any, value: Any) -> bool:
        return equal(wanted, value, ignore_case=self.ignore_case)

    def _contrasted(self, value: Any) -> str:
        """Where the two are too long to compare by eye, it says where they first differ."""
        both = f"{quote(self.equals)}, but received {quote(value)}."
        if len(both) <= _SHORT:
            return both
        keys, parts = self._first_difference(self.equals, value)
        path = ".".join([self.value.text, *keys])
        wanted, received = contrast(*parts, _SHORT, path)
        if not keys:
            return f"{wanted}, but received {received}."
        return f"{quote(self.equals, 60)}, but {clip(path)} is {received} and should be {wanted}."

    def _first_difference(self, wanted: Any, value: Any) -> tuple[list[str], tuple[Any, Any]]:
        if any(isinstance(wanted, kind) and isinstance(value, kind) for kind in (dict, list)):
            for key in [*wanted, *value] if isinstance(wanted, dict) else map(str, range(max(len(wanted), len(value)))):
                parts = member(wanted, key), member(value, key)
                if not self._equal(*parts):
                    keys, innermost = self._first_difference(*parts)
                    return [key, *keys], innermost
        return [], (wanted, value)

    def _unmet(self, value: Any) -> str | None:
        if self.min is not None and not (jsontext.is_number(value) and value >= self.min):
            return f"be a number of at least {self.min}"
        if self.max is not None and not (jsontext.is_number(value) and value <= self.max):
            return f"be a number of at most {self.max}"
        return None


class JsonSchema(JsonCheck):
    """The JSON is valid under this schema, given inline or as a file."""

    kind = "json_schema"
    value: Annotated[Schema, SCHEMA]

    def inspect(self, document: Any) -> Outcome:
        problem = self.value.problem(document)
        return fail(f"Output does not match the schema {problem}") if problem else PASS
