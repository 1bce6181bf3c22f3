"""Rows from CSV, TSV, JSONL, JSON and YAML files."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from ci_eval import limits
from ci_eval.errors import Located, RunError
from ci_eval.syntax import documents
from ci_eval.syntax.paths import Lookup
from ci_eval.syntax.shapes import Bare, plain
from ci_eval.system import files
from ci_eval.text import jsontext
from ci_eval.text.wording import closest, listed, quote, suggest

Row = tuple[int, dict[str, Any]]

# Decimals keep their spelling, so that 1.10 in a cell is looked for as 1.10.
DECODER = json.JSONDecoder(
    parse_float=lambda text: Bare(text, float(text)),
    # A repeated key in a row's check would drop half of that check.
    object_pairs_hook=jsontext.UNAMBIGUOUS.object_pairs_hook,
)
_TITLE_ROWS = 20


def read(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Each row's line and its cells in these columns. A JSON row may lack some of them."""
    if path.suffix.lower() not in READERS:
        _refuse(path, None, "a dataset must be .csv, .tsv, .jsonl, .json or .yaml. Save a workbook as CSV UTF-8.")
    rows = list(islice(READERS[path.suffix.lower()](path, columns, optional), limits.CASES + 1))
    if len(rows) > limits.CASES:
        _refuse(path, None, f"more rows than the limit of {limits.CASES:,}")
    if not rows:
        _refuse(path, None, "has no rows")
    return rows


def _refuse(path: Path, line: int | None, message: str) -> NoReturn:
    raise RunError(_located(path, line, message))


def _located(path: Path, line: int | None, message: str) -> Located:
    return Located(files.shown(path), line, message)


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _match(column: str, names: Sequence[str]) -> list[int]:
    """Where a column is, by its exact name or else apart from case and spacing."""
    exact = [i for i, name in enumerate(names) if name.strip() == column]
    return exact or [i for i, name in enumerate(names) if _fold(name) == _fold(column)]


def _no_column(column: str, names: Iterable[str]) -> str:
    return f'no column "{column}". {suggest(column, [name.strip() for name in names if name.strip()])}'


def _table(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
    lines = [line + "\n" for line in files.read_text(path).split("\n")]
    csv.field_size_limit(limits.FILE_BYTES)
    delimiter, start, names = _header(path, lines, columns)
    places = {column: _match(column, names) for column in columns}
    if not any(places.values()) and not any(closest(column, map(_fold, names)) for column in columns):
        first, example = quote(delimiter.join(names), 80), quote(delimiter.join(columns))
        cause = f'no column "{columns[0]}" in {first}'
        _refuse(path, start, f"{cause}. If the table has no header, add a first line such as {example}")
    places |= {column: found for column in optional if (found := _match(column, names))}
    mistakes = [_no_column(column, names) for column, found in places.items() if not found]
    mistakes += [f'two columns are named "{column}"' for column, found in places.items() if len(found) > 1]
    if mistakes:
        raise RunError(*(_located(path, start, mistake) for mistake in mistakes))

    problems = []
    width = max(index for index, name in enumerate(names) if name.strip()) + 1
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            end = start + reader.line_num
            if any(map(str.strip, cells[width:])):
                hint = f'Put a cell that holds "{delimiter}" in double quotes.'
                problems.append(_located(path, line, f"{len(cells)} cells, but the header has {width}. {hint}"))
            elif any(map(str.strip, cells)) and (cells != names or width == 1):
                source = "".join(lines[line - 1 : end])
                yield line, {column: _cell(cells, found[0], source) for column, found in places.items()}
            line = end + 1
    except csv.Error as error:
        problems.append(
            _located(path, line, f'a quote is misplaced or not closed ({error}). Inside quotes, write "" for one.')
        )
    if problems:
        raise RunError(*problems)


def _cell(cells: list[str], index: int, source: str) -> str:
    """Space around a cell is invisible in a spreadsheet, so it counts only inside quotes."""
    cell = cells[index] if index < len(cells) else ""
    trimmed = cell.strip()
    return cell if trimmed != cell and '"' + cell.replace('"', '""') + '"' in source else trimmed


def _header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and names of the header: the first row that names the most of the columns in use."""
    candidates = []
    for delimiter in "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for names in islice((cells for cells in reader if any(map(str.strip, cells))), _TITLE_ROWS):
            found = sum(bool(_match(column, names)) for column in columns)
            candidates.append((found, delimiter, reader.line_num, names))
    if not candidates:
        _refuse(path, None, "is empty")
    best = max(candidates, key=lambda candidate: candidate[0])
    if not best[0]:
        best = max((c for c in candidates if c[2] == candidates[0][2]), key=lambda candidate: len(candidate[3]))
    return best[1:]


def _json_lines(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
    return _objects(path, documents.json_lines(path, DECODER), columns, optional)


def _json(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
    """Many tools write JSON lines to a file of this name."""
    first_line = files.read_text(path).lstrip().partition("\n")[0].strip()
    is_lines = first_line.startswith("{") and first_line.endswith("}")
    return (_json_lines if is_lines else _document)(path, columns, optional)


def _document(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[Row]:
    document = documents.load(path)
    if not isinstance(document, list):
        _refuse(path, 1, "expected a list, with an object for each row")
    return _objects(path, list(zip(getattr(document, "lines", ()), document, strict=True)), columns, optional)


def _objects(
    path: Path, items: list[tuple[int, Any]], columns: Sequence[str], optional: Sequence[str]
) -> Iterator[Row]:
    keys: dict[str, Any] = {}
    for line, item in items:
        if not isinstance(item, dict):
            _refuse(path, line, f"expected an object with {listed(columns)}, but found {quote(plain(item), 60)}")
        keys.update(item)
    names, wanted = list(keys), [*columns, *optional]
    # Rows may spell a key differently. The exact spelling comes first.
    spellings = {c: sorted((n for n in names if _fold(n) == _fold(c)), key=lambda n: n != c) for c in wanted}
    paths = {c: Lookup(c) for c in columns if not spellings[c] and c.partition(".")[0] in keys}
    if items and (absent := [c for c in columns if not spellings[c] and c not in paths]):
        raise RunError(*(_located(path, items[0][0], _no_column(column, names)) for column in absent))
    sources = [(column, name) for column, found in spellings.items() for name in reversed(found)]
    for line, item in items:
        cells = {column: item[name] for column, name in sources if name in item}
        for column, lookup in paths.items():
            cells.update((column, value) for value in lookup.find(item))
        yield line, cells


READERS = {".jsonl": _json_lines, ".ndjson": _json_lines, ".json": _json, ".yaml": _document, ".yml": _document}
READERS |= dict.fromkeys([".csv", ".tsv", ".txt"], _table)
