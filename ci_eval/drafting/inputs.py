"""The inputs to draft from, and the suite that plays them."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ci_eval import limits, manifest
from ci_eval.errors import Located, RunError
from ci_eval.formats.base import user_texts
from ci_eval.manifest import datasets, rows
from ci_eval.manifest.suite import Suite
from ci_eval.syntax import documents
from ci_eval.syntax.shapes import Map, Problem, plain
from ci_eval.syntax.templates import as_typed
from ci_eval.system import files
from ci_eval.text import jsontext, masking

_ID_WORDS, _ID_LENGTH = 6, 48
# It makes a trial look for every call, as the drafted checks will.
_WATCH_EVERYTHING = {"only_tools": [], "severity": "soft"}
# They would cost money, or cut trials short.
_UNUSED = "checks", "judge", "simulator", "repeat", "pass_rate", "reuse"


def read(path: Path) -> list[dict[str, Any]]:
    """Each has an `input`, and perhaps an `id` and a `context`."""
    if path.suffix.lower() in datasets.READERS.keys() - {".txt"}:
        table = datasets.read(path, ["input"], optional=["id", "context"])
        if blank := [line for line, cells in table if rows.is_blank(cells.get("input"))]:
            raise RunError(Located(files.shown(path), blank[0], 'the row has no "input"'))
        found = [{key: cell for key, cell in cells.items() if not rows.is_blank(cell)} for _, cells in table]
        # A table can hold an object only as JSON.
        return [row | {"context": jsontext.opened(row.get("context"))} for row in found]
    lines = dict.fromkeys(filter(None, map(str.strip, files.read_text(path).split("\n"))))
    if not 0 < len(lines) <= limits.CASES:
        raise RunError(f"{files.shown(path)}: expected from 1 to {limits.CASES:,} inputs, one on each line")
    return [{"input": line} for line in lines]


def suite_for(path: Path, inputs: list[dict[str, Any]]) -> Suite:
    """The manifest with these inputs in place of its own cases, whose ids they avoid."""

    def read_manifest(path: Path, problems: list[Problem]) -> Any:
        document = documents.load(path, problems)
        if not isinstance(document, Map):
            raise RunError(f"{files.shown(path)}: the manifest needs a `target`")
        own = document.get("cases")
        taken = {as_typed(case.get("id")) for case in own if isinstance(case, dict)} if isinstance(own, list) else set()
        document = rows.without(document, _UNUSED)
        document["cases"] = [
            {
                "id": id,
                "input": plain(row["input"]),
                "context": plain(row.get("context")),
                "checks": [_WATCH_EVERYTHING],
            }
            for row, id in zip(inputs, _ids(inputs, taken), strict=True)
        ]
        document.lines.setdefault("cases", 1)
        return document

    # The first reading learns the manifest's secrets, which an id must not spell out.
    manifest.load([path], read=read_manifest)
    return manifest.load([path], read=read_manifest)[0]


def _ids(inputs: list[dict[str, Any]], taken: set[str]) -> Iterator[str]:
    used, numbers = set(taken), itertools.count(2)
    for row in inputs:
        words = re.findall(r"\w+", masking.mask(user_texts(plain(row["input"]))[-1]).lower())
        id = name = masking.mask(as_typed(row.get("id"))) or "-".join(words[:_ID_WORDS])[:_ID_LENGTH] or "case"
        while id in used:
            id = f"{name}-{next(numbers)}"
        used.add(id)
        yield id
