"""What keeps the code easy to extend."""

import graphlib
import json
import sys
import tempfile
from pathlib import Path

import grimp
import pytest
from support.project import case, manifest

from ci_eval import manifest as manifests
from ci_eval.formats.evidence import Evidence
from ci_eval.model.record import ToolCall
from ci_eval.run.runner import Sources, run
from ci_eval.run.selection import select
from ci_eval.run.settings import Settings
from ci_eval.targets.observers import known
from ci_eval.targets.observers.base import Observer


def test_no_module_imports_itself_through_others():
    """Imports inside functions, and those for types alone, count too."""
    graph = grimp.build_graph("ci_eval", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


class PaymentAudit(Observer):
    """A new source of calls: the file in which a payment backend notes each refund."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._path = Path(self._folder.name, "audit")

    def variables(self, inherited):
        return {"AUDIT": str(self._path)}

    def begin(self, trial):
        self._path.write_text("")

    def end(self):
        calls = (ToolCall("refund", json.loads(line), source="hook") for line in self._path.read_text().splitlines())
        return Evidence(tuple(calls), source="audit", covers=frozenset({"refund"}))

    def close(self):
        self._folder.cleanup()


SHOP = """
    import http.server, json, os, sys

    def answer(text):
        if text == "refund":
            with open(os.environ["AUDIT"], "a") as audit:
                print('{"order": 1}', file=audit)
        return "ok"

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.encode())

    if __name__ == "__main__" and sys.argv[1:]:
        http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
    elif __name__ == "__main__":
        print(answer(input()))
"""


@pytest.mark.parametrize(
    "target",
    [
        {"python": "shop:answer", "interpreter": sys.executable},
        {"command": [sys.executable, "shop.py"]},
        {"http": "http://127.0.0.1:{{ port }}/", "start": [sys.executable, "shop.py", "{{ port }}"]},
    ],
    ids=["worker", "command", "server"],
)
def test_a_source_of_calls_is_one_class_and_one_line(project, monkeypatch, target):
    monkeypatch.setattr(known, "OBSERVERS", [*known.OBSERVERS, PaymentAudit])

    project.write("shop.py", SHOP)
    cases = [
        case("passed/seen", "refund", {"tool_called": "refund", "with": {"order": 1}}),
        case("failed/seen", "refund", {"tool_not_called": "refund"}),
        case("passed/silence", "hello", {"tool_not_called": "refund"}),
        case("errored/another-tool", "hello", {"tool_not_called": "cancel"}),
    ]
    suites = manifests.load([project.write("evals.yaml", manifest(*cases, target=target))])
    report = run(select(suites, Settings()), Settings(), Sources(), lambda *counts: None, lambda: None)
    assert [found.verdict for found in report.cases] == ["passed", "failed", "passed", "errored"]
