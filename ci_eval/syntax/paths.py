"""Paths into JSON values: dot notation, or JSONPath."""

import re
from typing import Any

from ci_eval.model.states import values_at
from ci_eval.syntax.patterns import limit_searches_in
from ci_eval.syntax.shapes import NAME, Invalid
from ci_eval.text import jsontext


class Lookup:
    def __init__(self, text: str) -> None:
        self.text = text
        bare = text.removeprefix("$.") if text != "$" and not text.startswith("$..") else text.removeprefix("$")
        self.first = re.split(r"[.\[]", bare)[0]
        self.keys = bare.split(".") if bare else []
        self.query = _compile(text) if "[" in text or "*" in text or ".." in text else None
        # Whether the path can name several values.
        self.many = bool(re.search(r"\*|\.\.|\[[^\]'\"]*[?:,]", text))
        if not self.query and "" in self.keys:
            raise Invalid(f'the path "{text}" has an empty key')

    def find(self, value: Any, *, through_text: bool = False) -> list[Any]:
        """The values at this path. With `through_text`, dot notation goes on into text that holds JSON."""
        if self.query:
            return [match.value for match in self.query.find(value)]
        for place, key in enumerate(self.keys):
            if through_text:
                value = jsontext.opened(value)
            if isinstance(value, dict) and key in value:
                value = value[key]
            elif isinstance(value, list | tuple) and _INDEX.fullmatch(key) and -len(value) <= int(key) < len(value):
                value = value[int(key)]
            else:
                # A key may hold dots itself.
                return [found for _, found in values_at(value, self.keys[place:])[:1]]
        return [value]

    def pick(self, value: Any, *, through_text: bool = False) -> Any:
        """The value, or the list of them where the path can name several. Raises LookupError if there is none."""
        found = self.find(value, through_text=through_text)
        if not found:
            raise LookupError(self.text)
        return found if self.many else found[0]


_INDEX = re.compile("-?[0-9]{1,9}")


def _compile(text: str) -> Any:
    from jsonpath_ng.exceptions import JSONPathError
    from jsonpath_ng.ext.parser import parse

    limit_searches_in("jsonpath_ng.ext.filter")
    try:
        return parse(text)
    except (JSONPathError, ValueError, re.error, RecursionError) as error:
        hint = "Quote an unusual key, as in $['año'][0]."
        raise Invalid(f'"{text}" is not valid JSONPath: {str(error).strip()}. {hint}') from None


PATH = NAME.then(Lookup)
