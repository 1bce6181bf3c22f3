"""Memory and time with large runs: each trial makes 30 calls, and holds 50 kB."""

import json
import os
import sys
import tempfile
from pathlib import Path

from measure import peak_mib, seconds, write_suite

CHECK = [str(Path(sys.executable).with_name("ci-eval")), "check"]
AGENT = """def answer(text):
    calls = [{"name": f"tool{n}", "arguments": {"order": text}, "result": f"{text} {n}".ljust(1600)} for n in range(30)]
    return {"reply": f"{text}: done", "tool_calls": calls}
"""
CHECKS = [{"contains": "{{ order }}"}, {"tool_called": "tool9"}, {"tool_not_called": "refund"}]
STEPS = {
    "Recording a baseline": ["--as-baseline", "--json", "base.json"],
    "A pull request against it, with its page": ["--baseline", "base.json", "--json", "a.json", "--html", "a.html"],
    "One case against it": ["--baseline", "base.json", "--filter", "refund/1"],
}


def column(cases):
    write_suite(cases, checks=CHECKS, pass_rate="baseline")
    Path("agent.py").write_text(AGENT)
    cells = [f"{seconds(CHECK + flags):.1f} s, {peak_mib(CHECK + flags):.0f} MiB" for flags in STEPS.values()]
    assert json.loads(Path("a.json").read_bytes().partition(b"\n")[0] + b"]}")["comparison"]["cases"] == cases
    return cells + [f"{Path(name).stat().st_size / 1e6:,.0f} MB" for name in ("base.json", "a.html")]


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or [100, 1000]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        columns = [column(size) for size in sizes]
        os.chdir(Path.home())
    print("| |", " | ".join(f"{size:,} cases" for size in sizes), "|\n|---|" + "---|" * len(sizes))
    for title, *cells in zip([*STEPS, "The baseline", "The page"], *columns, strict=True):
        print(f"| {title} | {' | '.join(cells)} |")
