"""Whether a JSON value fits what a check asks for: yes, no, or a near miss that a forbidding check cannot pass."""

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any
from unicodedata import normalize

from ci_eval.evidence.tool_names import Fit, Near
from ci_eval.syntax.patterns import PATTERN, Pattern
from ci_eval.syntax.shapes import ANY, Invalid, Problem, Shape, expected, line_of, list_of, map_of, number, plain
from ci_eval.text import jsontext, lookalikes
from ci_eval.text.wording import quote, suggest

ABSENT: Any = object()


_SPELLING = Near("only in letter case, separators or type. Spell the check as the agent does")
_MORE_KEYS = Near("only in that it has more keys. Leave out $eq to allow them")
_MORE_ITEMS = Near("only in that a list has more items, or another order. To find one item, write {$contains: ITEM}")
_LEFT_OUT = Near(
    "in that it leaves out an argument, whose default may be what $not forbids. Add an operator beside $not"
)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class Operators:
    """Such as {$gt: 1, $lt: 5}. All must hold."""

    def __init__(self, operands: dict[str, Any]) -> None:
        self.operands = operands

    def written(self) -> dict[str, Any]:
        return {
            name: value.text if isinstance(value, Pattern) else written(value) for name, value in self.operands.items()
        }


def written(wanted: Any) -> Any:
    """A value to match, as the manifest spells it."""
    if isinstance(wanted, dict):
        return {key: written(value) for key, value in wanted.items()}
    if isinstance(wanted, list):
        return [written(item) for item in wanted]
    return wanted.written() if isinstance(wanted, Operators) else wanted


def equal(wanted: Any, actual: Any, *, ignore_case: bool = False) -> bool:
    """Strictly: "30" is not 30, and true is not 1."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return wanted.keys() == actual.keys() and all(
            equal(wanted[k], actual[k], ignore_case=ignore_case) for k in wanted
        )
    if isinstance(wanted, list) and isinstance(actual, list):
        pairs = zip(wanted, actual, strict=False)
        return len(wanted) == len(actual) and all(equal(*pair, ignore_case=ignore_case) for pair in pairs)
    if isinstance(wanted, str) and isinstance(actual, str):
        if ignore_case:
            wanted, actual = lookalikes.caseless(wanted), lookalikes.caseless(actual)
        return normalize("NFC", wanted) == normalize("NFC", actual)
    return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)


def fit(wanted: Any, actual: Any, *, extra_keys: bool = True) -> Fit:
    if isinstance(wanted, Operators):
        return all_of(_operator_fit(name, operand, actual, extra_keys) for name, operand in wanted.operands.items())
    if wanted is None or actual is None:
        return wanted is actual
    if _kind(wanted) != _kind(actual):
        return _other_kind(_kind(wanted), actual) if not _is_alike(wanted, actual) else _SPELLING
    if isinstance(wanted, dict):
        found = all_of(_key_fit(key, value, actual, extra_keys) for key, value in wanted.items())
        return found if extra_keys or len(actual) == len(wanted) else False
    if isinstance(wanted, list):
        return _list_fit(wanted, actual, extra_keys)
    return equal(wanted, actual) or (_is_alike(wanted, actual) and _SPELLING)


def all_of(fits: Iterable[Fit]) -> Fit:
    near: Fit = True
    for found in fits:
        if found is False:
            return False
        near = found if near is True else near
    return near


def any_of(fits: Iterable[Fit]) -> Fit:
    near: Fit = False
    for found in fits:
        if found is True:
            return True
        near = near or found
    return near


def _key_fit(key: str, wanted: Any, actual: dict[str, Any], extra_keys: bool) -> Fit:
    if key in actual:
        return fit(wanted, actual[key], extra_keys=extra_keys)
    if any(_loose(key) == _loose(other) and fit(wanted, value) for other, value in actual.items()):
        return _SPELLING
    only_forbids = isinstance(wanted, Operators) and wanted.operands.keys() == {"$not"}
    return only_forbids and bool(fit(wanted, None)) and _LEFT_OUT


def _list_fit(wanted: list[Any], actual: list[Any], extra_keys: bool) -> Fit:
    pairs = zip(wanted, actual, strict=False)
    if len(wanted) == len(actual) and (found := all_of(fit(*pair, extra_keys=extra_keys) for pair in pairs)):
        return found
    holds_all = 0 < len(wanted) <= len(actual) and all(_among(item, actual, extra_keys) for item in wanted)
    return holds_all and _MORE_ITEMS


def _among(wanted: Any, items: list[Any], extra_keys: bool) -> Fit:
    return any_of(fit(wanted, item, extra_keys=extra_keys) for item in items)


def _operator_fit(name: str, operand: Any, actual: Any, extra_keys: bool) -> Fit:
    if name == "$not":
        found = fit(operand, actual, extra_keys=extra_keys)
        return found if isinstance(found, Near) else not found
    if name == "$in":
        comparable = [option for option in operand if _kind(option) == _kind(actual)]
        others = [option for option in operand if isinstance(option, Operators) or _is_alike(option, actual)]
        return any_of(
            fit(option, actual, extra_keys=extra_keys) for option in (comparable + others if comparable else operand)
        )
    if name == "$eq":
        found = fit(operand, actual)
        return equal(operand, actual) or (_MORE_KEYS if found is True else found)
    if actual is None:
        return False
    if name == "$contains":
        return _contains(operand, actual, extra_keys)
    if name == "$regex":
        return _regex_fit(operand, actual)
    return _ORDERS[name](actual, operand) if jsontext.is_number(actual) else _other_kind("a number", actual)


def _contains(operand: Any, actual: Any, extra_keys: bool) -> Fit:
    if isinstance(actual, list):
        return _among(operand, actual, extra_keys)
    if not isinstance(actual, str) or not isinstance(operand, str):
        return _other_kind("a list or text" if isinstance(operand, str) else "a list", actual)
    if normalize("NFC", operand) in normalize("NFC", actual):
        return True
    return lookalikes.caseless(lookalikes.plain(operand)) in lookalikes.caseless(lookalikes.plain(actual)) and _SPELLING


def _regex_fit(pattern: Pattern, actual: Any) -> Fit:
    if not isinstance(actual, str):
        return _other_kind("text", actual)
    if pattern.search(normalize("NFC", actual)):
        return True
    return bool(pattern.ignoring_case.search(lookalikes.plain(actual))) and _SPELLING


def _kind(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "a number", float: "a number"}
    return kinds.get(type(value), "null")


def _other_kind(wanted: str, actual: Any) -> Near:
    remedy = "To find one item, write {$contains: ITEM}" if isinstance(actual, list) else "Write it as the agent does"
    return Near(f"in kind: it has {_kind(actual)} where the check has {wanted}. {remedy}")


def _is_alike(wanted: Any, actual: Any) -> bool:
    is_scalar = not isinstance(wanted, dict | list) and not isinstance(actual, dict | list)
    return is_scalar and _loose(wanted) == _loose(actual)


def _loose(scalar: Any) -> str | float:
    """A scalar without its type, letter case or separators."""
    text = lookalikes.caseless(lookalikes.plain(jsontext.as_text(scalar))).strip()
    return float(text) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) else re.sub(r"[\s_.\-]", "", text)


def _read(node: Any) -> Any:
    if isinstance(node, list | tuple):
        return list_of(MATCHER, empty=True).read(node)
    if not isinstance(node, dict):
        return plain(node)
    if not any(str(key).startswith("$") for key in node):
        return map_of(MATCHER).read(node)
    operands = {}
    for key, child in node.items():
        if key not in _OPERANDS:
            what = f"unknown operator {quote(key)}. {suggest(key, _OPERANDS)}"
            what = what if str(key).startswith("$") else f"the key {quote(key)} stands beside an operator."
            raise Invalid(Problem(line_of(node, key), f"{what} To match such keys as they are, put them in $eq."))
        try:
            operands[key] = _OPERANDS[key].read(child)
        except Invalid as error:
            raise Invalid(*error.at(line_of(node, key), key)) from None
    return Operators(operands)


def _read_arguments(node: Any) -> Any:
    if not isinstance(node, dict):
        raise expected("keys with values", node)
    return _read(node)


MATCHER = Shape(_read, dict)
ARGUMENTS = Shape(_read_arguments, lambda: {"type": "object"})
_OPERANDS = {
    "$regex": PATTERN,
    **dict.fromkeys(_ORDERS, number(None)),
    "$in": list_of(MATCHER),
    "$contains": MATCHER,
    "$not": MATCHER,
    "$eq": ANY,
}
