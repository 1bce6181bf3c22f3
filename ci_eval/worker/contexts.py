"""Building a case's `context`, which is JSON, into the type that the agent declares for it."""

from __future__ import annotations

import dataclasses
import enum
import sys
import types
import typing
from collections import abc
from typing import Any

from ci_eval.worker.refusal import Refused

_UNIONS = typing.Union, getattr(types, "UnionType", typing.Union)
_SEQUENCES = {list: list, set: set, frozenset: frozenset, abc.Sequence: list, abc.Set: set}
_PLAIN = {str: (str,), bool: (bool,), int: (int,), float: (int, float), type(None): (type(None),)}
_JSON = dict, list, str, int, float, bool, type(None)
_FROM_TEXT = "Decimal", "UUID", "Path", "PurePath"


def resolve(annotation: Any, names: dict[str, Any]) -> Any:
    """None for one that cannot be evaluated, such as a name that is imported only for type checkers."""
    try:
        return typing.get_type_hints(types.SimpleNamespace(__annotations__={"it": annotation}), names)["it"]
    except Exception:
        return None


def build(kind: Any, value: Any) -> Any:
    """A type with no fields anywhere in it, such as `dict`, takes the value as it is."""
    if not _has_records(kind):
        return value
    if value is not None:
        return _build(kind, value, "context")
    try:
        return _build(kind, {}, "context") if _is_record(typing.get_origin(kind) or kind) else None
    except Refused:
        return None


def _is_record(kind: Any) -> bool:
    marks = "__dataclass_fields__", "model_validate", "__required_keys__"
    return isinstance(kind, type) and any(hasattr(kind, mark) for mark in marks)


def _has_records(kind: Any) -> bool:
    return _is_record(typing.get_origin(kind) or kind) or any(map(_has_records, typing.get_args(kind)))


def _build(kind: Any, value: Any, path: str) -> Any:
    outer, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if kind is None or type(value) not in _JSON:  # `evaluate` may be given the object itself.
        return value
    if outer in _UNIONS:
        return _one_of(inner, value, path)
    if outer is typing.Literal:
        _require(value in inner, path, " or ".join(map(repr, inner)), value)
    elif _is_record(outer):
        _require(isinstance(value, dict), path, f"an object with the fields of {outer.__name__}", value)
        return (_model if hasattr(outer, "model_validate") else _record)(outer, value, path)
    elif outer in (dict, abc.Mapping, abc.MutableMapping):
        _require(isinstance(value, dict), path, "an object", value)
        return {key: _build(inner[1] if inner else None, item, f"{path}.{key}") for key, item in value.items()}
    elif outer is tuple or outer in _SEQUENCES:
        _require(isinstance(value, list), path, "a list", value)
        is_fixed = outer is tuple and inner and inner[-1] is not ...
        kinds = inner if is_fixed else (inner[0] if inner else None,) * len(value)
        _require(len(kinds) == len(value), path, f"a list of {len(kinds)}", value)
        return _SEQUENCES.get(outer, tuple)(_build(kinds[n], item, f"{path}.{n}") for n, item in enumerate(value))
    elif isinstance(outer, type):
        return _single(outer, value, path)
    return value


def _single(kind: Any, value: Any, path: str) -> Any:
    if kind in _PLAIN:
        _require(type(value) in _PLAIN[kind], path, kind.__name__, value)
        return value
    try:
        if issubclass(kind, enum.Enum):
            return kind(value)
        if hasattr(kind, "fromisoformat"):
            return kind.fromisoformat(value)
        return kind(str(value)) if kind.__name__ in _FROM_TEXT else value
    except (ValueError, TypeError, ArithmeticError):
        raise _mismatch(path, kind.__name__, value) from None


def _one_of(kinds: tuple[Any, ...], value: Any, path: str) -> Any:
    if value is None and type(None) in kinds:
        return None
    errors = []
    for kind in kinds:
        try:
            return _build(kind, value, path)
        except Refused as error:
            errors.append(error)
    raise errors[0]


def _record(kind: Any, value: dict[str, Any], path: str) -> Any:
    """A dataclass or a TypedDict."""
    hints = {
        name: resolve(hint, getattr(sys.modules.get(base.__module__), "__dict__", {}))
        for base in reversed(kind.__mro__)
        for name, hint in getattr(base, "__annotations__", {}).items()
    }
    if dataclasses.is_dataclass(kind):
        import inspect

        parameters = inspect.signature(kind).parameters  # type: ignore[arg-type]
        known, required = list(parameters), [name for name, p in parameters.items() if p.default is p.empty]
    else:
        # With postponed annotations, a TypedDict does not notice its own NotRequired.
        optional = [name for name, hint in kind.__annotations__.items() if "NotRequired[" in str(hint)]
        known, required = list(hints), sorted(kind.__required_keys__.difference(optional))
    _require_known(kind, value, known, path)
    for name in required:
        if name not in value:
            raise Refused(f"{path}.{name} is missing, and {kind.__name__} has no default for it.")
    return kind(**{name: _build(hints.get(name), item, f"{path}.{name}") for name, item in value.items()})


def _model(kind: Any, value: dict[str, Any], path: str) -> Any:
    fields = kind.model_fields
    aliases = [field.validation_alias for field in fields.values() if field.validation_alias]
    has_own_rules = kind.model_config.get("extra") or kind.__pydantic_decorators__.model_validators
    # Pydantic would drop a misspelt field without a word.
    if not has_own_rules and all(isinstance(alias, str) for alias in aliases):
        _require_known(kind, value, [*fields, *aliases], path)
    try:
        return kind.model_validate(value)
    except ValueError as error:
        first = error.errors()[0]  # type: ignore[attr-defined]
        where = ".".join(map(str, (path, *first["loc"])))
        raise Refused(f"{where} does not fit {kind.__name__}: {first['msg']}.") from None


def _require_known(kind: Any, value: dict[str, Any], known: list[str], path: str) -> None:
    for name in value:
        if name not in known:
            raise Refused(f"{path}.{name} is not a field of {kind.__name__}, which has {', '.join(known) or 'none'}.")


def _require(holds: bool, path: str, expected: str, value: Any) -> None:
    if not holds:
        raise _mismatch(path, expected, value)


def _mismatch(path: str, expected: str, value: Any) -> Refused:
    return Refused(f"{path} must be {expected}, but is {value!r:.200}.")
