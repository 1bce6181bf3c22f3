"""The keys of a manifest. These definitions both validate it and give its JSON Schema."""

from pathlib import Path
from typing import Annotated, Any

from ci_eval import limits, targets
from ci_eval.manifest.reusing import REUSE, ReuseKeys
from ci_eval.manifest.worlds import USER, WORLD, User, World
from ci_eval.syntax.options import Record, record_schema
from ci_eval.syntax.shapes import (
    ANY,
    FILE,
    FLAG,
    NAME,
    SHARE,
    TEXT,
    Bare,
    Shape,
    choice,
    either,
    list_of,
    number,
    one_or_more,
)
from ci_eval.targets.fakes import FAKES, FakeRules


def _deferred(schema: Any) -> Shape:
    """A part that is read later, once its placeholders or variables are filled."""
    return Shape(lambda node: node, schema)


def _deferred_list(schema: Any, *, empty: bool = False) -> Shape:
    items = list_of(_deferred(schema), empty=empty)

    def read(node: Any) -> Any:
        if empty and (node.value if isinstance(node, Bare) else node) is None:
            return []
        items.read(node)
        return node

    return Shape(read, items.schema)


_CHECKS = _deferred_list(lambda: {"$ref": "#/$defs/check"}, empty=True)
_TARGET = _deferred(lambda: {"$ref": "#/$defs/target"})
_PASS_RATE = either(SHARE, choice("baseline"), lambda node: isinstance(node, str) and node[:1].isalpha())
# A blank cell means no tag, and no skip.
_TAGS = one_or_more(TEXT, empty=True).then(lambda tags: tuple(filter(None, tags)))
_SKIP = Shape(lambda node: None if ANY.read(node) in (False, None, "") else TEXT.read(node), TEXT.schema)


class Trials(Record):
    timeout: Annotated[float, number(0, limits.TIMEOUT_SECONDS, above=True), "Seconds for each turn."] = 120
    repeat: Annotated[int, number(1, limits.REPEAT, whole=True), "How many trials to run, at most."] = 1
    pass_rate: Annotated[
        Any, _PASS_RATE, "The share of trials that must pass, or baseline: no worse than the base branch."
    ] = 1
    world: Annotated[World | None, WORLD, "What the agent works on. A case's own keys override these."] = None
    fakes: Annotated[FakeRules | None, FAKES, "Rules that answer in place of tools, by the tool's name."] = None


class Turn(Record):
    input: Annotated[Any, ANY, "What the user says."]
    checks: Annotated[Any, _CHECKS, "Checks that see only this turn."] = ()


class CaseKeys(Trials):
    id: Annotated[str, NAME, "Unique in a run. In a dataset case with no placeholder, it gets /1, /2 and so on."]
    input: Annotated[Any, ANY, "What the agent is sent: text, or any JSON value."] = None
    turns: Annotated[Any, _deferred_list(lambda: record_schema(Turn)), "A conversation, instead of input."] = ()
    user: Annotated[User | None, USER, "Instructions for a simulated user. `input` is then the opening."] = None
    checks: Annotated[Any, _CHECKS, "What must hold."] = ()
    inherit: Annotated[bool, FLAG, "With false, the checks at the top of the manifest are left out."] = True
    context: Annotated[Any, ANY, "Any JSON that the agent needs beside the input."] = None
    dataset: Annotated[Path | None, FILE, "A CSV, TSV, JSONL, JSON or YAML file. Each row fills {{ column }}."] = None
    row_pass_rate: Annotated[float | None, SHARE, "The share of the dataset's rows that must pass."] = None
    description: Annotated[str | None, TEXT, "Why the case exists. Reports show it."] = None
    tags: Annotated[tuple[str, ...], _TAGS, "For --tag and --exclude-tag."] = ()
    skip: Annotated[str | None, _SKIP, "The reason not to run it."] = None


class ManifestKeys(Trials):
    name: Annotated[str | None, TEXT, "The title of reports."] = None
    target: Annotated[Any, _TARGET, "How to call the agent."]
    judge: Annotated[Any, _TARGET, "The model that grades judge checks."] = None
    simulator: Annotated[Any, _TARGET, "The model that plays each case's `user`."] = None
    checks: Annotated[Any, _CHECKS, "Checks that are added to every case."] = ()
    cases: Annotated[Any, _deferred_list(lambda: record_schema(CaseKeys)), "What to send, and what must hold."]
    concurrency: Annotated[int, number(1, limits.CONCURRENCY, whole=True), "How many trials run at once."] = 8
    reuse: Annotated[ReuseKeys | None, REUSE, "Give its stored answer to each request that has not changed."] = None


def json_schema() -> dict[str, Any]:
    from ci_eval.checks.known import DEFINITION

    schema = record_schema(ManifestKeys)
    check = _or_placeholder(DEFINITION.schema())
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "ci-eval manifest",
        **schema,
        "properties": schema["properties"] | {"cases": _or_placeholder(schema["properties"]["cases"])},
        "$defs": {"check": {"anyOf": [*check["anyOf"], _PLACEHOLDER]}, "target": targets.TARGET.schema()},
    }


def _or_placeholder(schema: dict[str, Any]) -> dict[str, Any]:
    """In a dataset case, a placeholder can stand for a value of any type."""
    schema = dict(schema)
    if "items" in schema:
        schema["items"] = _or_placeholder(schema["items"])
    if "anyOf" in schema:
        schema["anyOf"] = [_or_placeholder(option) for option in schema["anyOf"]]
    if "properties" in schema:
        schema["properties"] = {
            key: {"description": value["description"], "anyOf": [_or_placeholder(value), _PLACEHOLDER]}
            for key, value in schema["properties"].items()
        }
    return schema


_PLACEHOLDER = {"type": "string", "pattern": r"^\{\{.+\}\}$"}
