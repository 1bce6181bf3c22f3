"""No manifest, dataset or stored report gives a traceback, and what was written is what is read."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st
from support.project import ROOT, case, manifest
from support.strategies import SCALARS, json_values, mutate, spliced

from ci_eval import manifest as manifests
from ci_eval.checks.known import CHECKS
from ci_eval.errors import RunError
from ci_eval.manifest import datasets
from ci_eval.manifest.definitions import CaseKeys, ManifestKeys
from ci_eval.manifest.fingerprints import gates_hash, input_hash
from ci_eval.report import html, junit, markdown, terminal
from ci_eval.report.merging import merge
from ci_eval.store import report_files
from ci_eval.store.masked_reports import redact
from ci_eval.syntax import documents
from ci_eval.syntax.options import fields
from ci_eval.syntax.shapes import plain
from ci_eval.targets.chat import Chat
from ci_eval.targets.http import Http

STORED = ROOT / "tests/report/stored/version-1"
TEXTS = [
    path.read_text(encoding="utf-8") for path in (STORED / "evals.yaml", *sorted(ROOT.glob("examples/*/evals.yaml")))
]
WORDS = st.sampled_from(sorted({key for cls in (*CHECKS, CaseKeys, ManifestKeys, Chat, Http) for key in fields(cls)}))
ODD = st.sampled_from(
    [
        "{{ topic }}",
        "{{ answer | json }}",
        "{{ a[ }}",
        "${X}",
        "faq.csv",
        "$ref",
        "$regex",
        "a[*]",
        "a..b",
        "\0",
        "/",
        "~x/y",
    ]
)
SYNTAX = st.sampled_from(
    [*"{}[]:,-&*!|>'\"#\n\t \\%?", "<<: ", "&a ", "*a", "---\n", "!!str ", "\\ud83d", "1e999", "0x"]
)


def load(text):
    Path("faq.csv").write_bytes((ROOT / "examples/support/faq.csv").read_bytes())
    Path("evals.yaml").write_text(text, encoding="utf-8")
    try:
        [suite] = manifests.load([Path("evals.yaml")])
    except RunError as error:
        assert ":" in str(error)
    else:
        assert suite.cases
        for found in suite.cases:
            assert any(found.all_checks()) and input_hash(found) and gates_hash(found, suite.judge)


@given(st.data(), st.sampled_from(TEXTS))
def test_manifest_with_slips_in_its_text(data, text):
    load(spliced(data, text, SYNTAX | WORDS | st.text(max_size=2)))


@given(st.data(), st.sampled_from(TEXTS))
def test_manifest_with_wrong_values(data, text):
    load(json.dumps(mutate(data, plain(documents.parse(text, [])), json_values(WORDS | ODD, SCALARS | WORDS | ODD))))


@example({"<<": None}, False, None)
@given(json_values(), st.booleans(), st.sampled_from([None, 2, "\t"]))
def test_any_json_input_survives_the_manifest(value, ascii_only, indent):
    text = json.dumps(manifest(case("a", value, "json")), ensure_ascii=ascii_only, indent=indent)
    Path("evals.yaml").write_text(text, encoding="utf-8")
    assert manifests.load([Path("evals.yaml")])[0].cases[0].inputs == (value,)


CELLS = st.text(st.sampled_from([*'ab1 ,;\t"\né|\u2028']), min_size=1, max_size=6).filter(
    lambda cell: cell.strip() == cell
)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_survives_a_spreadsheet(rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("question", "answer"), *rows])
    Path("d.csv").write_bytes(text.getvalue().encode(encoding))
    assert [tuple(cells.values()) for _, cells in datasets.read(Path("d.csv"), ["question", "answer"])] == rows


@given(
    st.data(),
    st.sampled_from([("csv", 'q,a\n"x",1\n'), ("jsonl", '{"q": "x"}\n{"q": 1.5}\n'), ("yaml", "- q: x\n- {q: [1]}\n")]),
)
def test_damaged_dataset(data, sample):
    path = Path(f"d.{sample[0]}")
    path.write_bytes(spliced(data, sample[1].encode(), SYNTAX.map(str.encode) | st.binary(max_size=3)))
    try:
        assert datasets.read(path, ["q"])
    except RunError as error:
        assert str(error).startswith(path.name)


@given(st.data())
def test_report_that_a_fork_tampered_with(data):
    stored = json.loads((STORED / "stored.json").read_bytes())
    stored["cases"][0]["trials"] = stored["cases"][0]["trials"][:1]
    stored["cases"][1]["trials"] = []
    stored["comparison"] = {"baseline": "main", "cases": 1, "before": 1, "after": 0.5}
    stored["cases"][0]["before"] = {
        "id": "a",
        "passes": 1,
        "trials": 4,
        "run": {},
        "seconds": 1,
        "tokens": 5,
        "scores": {"judge": 1},
    }
    with suppress(RunError):
        changes = json_values() | st.sampled_from(["failed", "skipped", "errored", "soft", 10**400, 1e308])
        report = redact(
            merge([report_files.parse(io.BytesIO(json.dumps(mutate(data, stored, changes)).encode()), "report")])
        )
        assert all(renderer.render(report) for renderer in (markdown, terminal, junit, html))
