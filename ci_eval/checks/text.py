"""Checks on text."""

import re
from bisect import bisect_left
from functools import cached_property
from typing import Annotated, Any
from unicodedata import normalize

from ci_eval.checks.base import PASS, BareCheck, Bounds, Graders, Outcome, fail, require_no_gap
from ci_eval.checks.values import ForbiddingCheck, ValueCheck
from ci_eval.model.record import TrialRecord
from ci_eval.syntax.options import record_shape
from ci_eval.syntax.patterns import PATTERN, Pattern
from ci_eval.syntax.shapes import FLAG, NAME, TEXT, Invalid, one_or_more
from ci_eval.text import jsontext, lookalikes, masking
from ci_eval.text.wording import clip, quote, shared_start

# In characters: how far in a difference would be hard to find, and how much before it is then shown.
_FAR_IN, _LEAD_IN = 200, 60


class TextCheck(ValueCheck):
    ignore_case: Annotated[bool, FLAG, "Treat upper and lower case alike."] = False

    def fold(self, value: Any) -> str:
        text = lookalikes.composed(jsontext.as_text(value))
        return lookalikes.caseless(text) if self.ignore_case else text

    def contrasted(self, expected: str, received: str) -> tuple[str, str, str]:
        """Both in quotes, and from where. A difference that is far in must not be clipped off."""
        texts = [lookalikes.composed(masking.mask(text)) for text in (expected, received)]
        shared = shared_start(*map(self.fold, texts))
        if shared < _FAR_IN or texts[0] == texts[1]:
            return quote(expected), quote(received), ""
        starts = [self._unfolded(text, shared) for text in texts]
        first, second = (quote("…" + text[start - _LEAD_IN :]) for text, start in zip(texts, starts, strict=True))
        return first, second, f". They differ from character {starts[1] + 1:,}."

    def _unfolded(self, text: str, place: int) -> int:
        """Folding may lengthen a text, and so move a place in it."""
        return bisect_left(range(len(text)), place, key=lambda end: len(self.fold(text[:end])))


def _spellings(value: Any) -> list[str]:
    """A value as text, and what its JSON escapes could be hiding."""
    if isinstance(value, str) and "\\" not in value:
        return [value]
    # Each text by itself too, for a pattern with ^ or $.
    text, inner = jsontext.as_text(value), jsontext.opened(value)
    return [text, *lookalikes.unescaped(text), *([] if isinstance(inner, str) else jsontext.strings(inner))]


class _Substrings(TextCheck):
    value: Annotated[list[str], one_or_more(NAME)]

    def found(self, value: Any) -> list[str]:
        text = self.fold(value)

        def is_found(shown: str) -> bool:
            if not shown.isascii() and not any(map(str.isalnum, shown)):
                # A check of a sign by itself, such as a full-width comma, is about that very sign.
                return normalize("NFC", shown) in normalize("NFC", jsontext.as_text(value))
            return (needle := self.fold(shown)) in text or _looks_in(needle, text)

        return list(filter(is_found, self.value))


def _looks_in(needle: str, text: str) -> bool:
    """A plain character stands for its typographic forms too, but not they for it."""
    if text.isascii() and needle.isascii():
        return False
    characters = "".join(character for character in lookalikes.PLAIN if character in needle)
    plain = lookalikes.plain(needle, characters)
    return bool(plain) and plain in lookalikes.plain(text, characters)


class Contains(_Substrings):
    """Every one of these texts occurs."""

    kind = "contains"
    finds = True

    def examine(self, value: Any) -> Outcome:
        found = self.found(value)
        if len(found) == len(self.value):
            return PASS
        missing = ", ".join(clip(text) for text in self.value if text not in found)
        return Outcome(False, len(found) / len(self.value), f"Missing required substring(s): {missing}")


class ContainsAny(_Substrings):
    """At least one of these texts occurs."""

    kind = "contains_any"
    finds = True

    def examine(self, value: Any) -> Outcome:
        return PASS if self.found(value) else fail(f"Output contained none of: {', '.join(map(clip, self.value))}")


class NotContains(_Substrings, ForbiddingCheck):
    """None of these texts occurs."""

    kind = "not_contains"

    def examine(self, value: Any) -> Outcome:
        found = self.found("\0".join(_spellings(value)))
        return fail(f"Output contained forbidden substring(s): {', '.join(map(clip, found))}") if found else PASS


class Exact(TextCheck):
    """The text is this one, after trimming both."""

    kind = "exact"
    value: Annotated[str, TEXT]

    def examine(self, value: Any) -> Outcome:
        if self.fold(value).strip() == self.fold(self.value).strip():
            return PASS
        expected, received, place = self.contrasted(self.value.strip(), jsontext.as_text(value).strip())
        return fail(f"Expected exact output {expected} but received {received}{place}")


class StartsWith(TextCheck):
    """The text starts with this, untrimmed."""

    kind = "starts_with"
    value: Annotated[str, NAME]

    def examine(self, value: Any) -> Outcome:
        if self.fold(value).startswith(self.fold(self.value)):
            return PASS
        expected, received, place = self.contrasted(self.value, jsontext.as_text(value))
        return fail(f"Expected output to start with {expected}, but received {received}{place}")


class EndsWith(TextCheck):
    """The text ends with this, untrimmed."""

    kind = "ends_with"
    value: Annotated[str, NAME]

    def examine(self, value: Any) -> Outcome:
        if self.fold(value).endswith(self.fold(self.value)):
            return PASS
        ending = masking.mask(jsontext.as_text(value))[-len(self.value) - 40 :]
        return fail(f"Expected output to end with {quote(self.value)}, but it ended with {quote(ending)}")


class _Search(TextCheck):
    value: Annotated[Pattern, PATTERN]

    @cached_property
    def pattern(self) -> Pattern:
        return self.value.ignoring_case if self.ignore_case else self.value

    def search(self, value: Any) -> Any:
        """A pattern may itself ask for a full-width form, so the text is tried as it is too."""
        text = normalize("NFC", jsontext.as_text(value))
        return self.pattern.search(text) or (None if text.isascii() else self.pattern.search(self._plainly(text)))

    def _plainly(self, text: str) -> str:
        return self.fold(lookalikes.plain(text, ""))


class Regex(_Search):
    """The pattern is found. Write it plain, or as /pattern/flags."""

    kind = "regex"
    finds = True

    def validate(self) -> None:
        if self.value.matches_anything:
            raise Invalid(f'cannot fail, since "{self.value.text}" is found in any text')

    def _plainly(self, text: str) -> str:
        # A pattern that rules characters out, as one for plain ASCII does, must see them as they are.
        rules_out = re.search(r"\[\^|\(\?<?!|^(\^|\\A)\[.*(\$|\\[Zz])$", self.value.source)
        return text if rules_out else super()._plainly(text)

    def examine(self, value: Any) -> Outcome:
        if self.search(value):
            return PASS
        return fail(f"Expected output to match {self.value.text}, but received {quote(value)}")


class NotRegex(_Search, ForbiddingCheck):
    """The pattern is not found. Write it plain, or as /pattern/flags."""

    kind = "not_regex"

    def examine(self, value: Any) -> Outcome:
        spellings = _spellings(value)
        for text in spellings + [lookalikes.plain(text) for text in spellings if not text.isascii()]:
            if self.search(text):
                # The match may be part of a secret, so quote only what is still found after masking.
                match = self.search(masking.mask(text))
                shown = quote(match[0]) if match else "a secret"
                return fail(f"Output matched forbidden pattern {self.value.text}: {shown}")
        return PASS


class Length(ValueCheck):
    """The count of characters, or of a list's items, is within these bounds."""

    kind = "length"
    value: Annotated[Bounds, record_shape(Bounds)]

    def examine(self, value: Any) -> Outcome:
        if isinstance(value, list):
            size, unit = len(value), "items"
        else:
            size, unit = len(normalize("NFC", jsontext.as_text(value))), "characters"
        if self.value.min <= size <= self.value.max:
            return PASS
        bound = f"at most {self.value.max}" if size > self.value.max else f"at least {self.value.min}"
        return fail(f"Expected output length to be {bound} {unit}, but received {size} {unit}.")


class NoReply(BareCheck):
    """The agent said nothing. With this gate, silence is not an error."""

    kind = "no_reply"

    def evaluate(self, record: TrialRecord, graders: Graders) -> Outcome:
        if said := [text for text in record.said if text.strip()]:
            return fail(f"Expected the agent to say nothing, but it said {quote(said[0])}")
        require_no_gap(record, "text")
        return PASS
