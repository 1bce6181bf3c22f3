"""ci-eval beside pydantic-evals, each freshly installed in an environment of its own, as whole processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import GRAPH, ROOT, median_seconds, peak_mib, serving, write_suite

HOME = ROOT / ".venv/bench"


def install(name, *packages):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", HOME / name], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", HOME / name, "install", "--quiet", *packages], check=True)


def megabytes(name):
    return sum(path.stat().st_size for path in (HOME / name / "lib").rglob("*") if path.is_file()) / 1e6


def commands(peer="peer", *url):
    ours = [HOME / "ours/bin/ci-eval", "check", "--json", "report.json"]
    suite = [HOME / peer / "bin/python", ROOT / "benchmarks/peer_suite.py"]
    return [ours, [*suite, "plain", *url], [*suite, "tuned", *url]]


def row(title, values, form):
    ours, *theirs = values
    cells = [form.format(ours), *(f"{form.format(value)} ({value / ours:.1f}x)" for value in theirs)]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main():
    print("| | ci-eval | pydantic-evals | pydantic-evals, tuned |\n|---|---|---|---|")
    for concurrency in 64, 8:
        # Both import the same LangGraph.
        target = {"python": "agent:answer", "interpreter": str(HOME / "peer-graph/bin/python")}
        write_suite(64, target, concurrency=concurrency)
        Path("agent.py").write_text(GRAPH)
        title = f"64 cases of a LangGraph agent that waits 2 s, {concurrency} at once"
        row(title, median_seconds(commands("peer-graph"), runs=3 if concurrency == 64 else 1), "{:.2f} s")
        if concurrency == 64:
            row("Peak memory of that", map(peak_mib, commands("peer-graph")), "{:.0f} MiB")
    write_suite(64, target | {"fork": False}, concurrency=64)
    Path("agent.py").write_text(GRAPH)
    row("The same, 64 at once, if it cannot be forked", median_seconds(commands("peer-graph"), runs=1), "{:.2f} s")
    for count in 1, 1000, 10_000:
        write_suite(count)
        row(f"{count:,} case{'s' * (count > 1)}", median_seconds(commands()), "{:.2f} s")
    row("Peak memory at 10,000 cases", map(peak_mib, commands()), "{:.0f} MiB")
    with serving(seconds=0.1) as url:
        write_suite(200, {"http": url}, concurrency=20)
        row("200 HTTP calls of 100 ms, 20 at once", median_seconds(commands("peer-http", url)), "{:.2f} s")
    row("Installed size", map(megabytes, ["ours", "peer", "peer"]), "{:.0f} MB")


if __name__ == "__main__":
    if "--installed" not in sys.argv:
        install("ours", "-r", ROOT / "requirements.txt", ROOT)
        install("peer", "pydantic-evals==2.85.*")
        install("peer-http", "pydantic-evals==2.85.*", "httpx")
        install("peer-graph", "pydantic-evals==2.85.*", "langgraph==1.3.*")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(Path.home())
