"""ci-eval beside pydantic-evals, each freshly installed in an environment of its own, as whole processes."""

import argparse
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from measure import GRAPH, LANGCHAIN, ROOT, median_seconds, peak_mib, serving, write_suite

HOME = ROOT / ".venv/bench"
PEER = "pydantic-evals==2.85.*"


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


def slow_agent(title, source, concurrency, peer, *, memory=False, **options):
    # Both import the same framework.
    target = {"python": "agent:answer", "interpreter": str(HOME / peer / "bin/python"), **options}
    write_suite(64, target, concurrency=concurrency)
    Path("agent.py").write_text(source)
    runs = 3 if concurrency == 64 and not options else 1
    row(f"{title}, {concurrency} at once", median_seconds(commands(peer), runs), "{:.2f} s")
    if memory:
        row("Peak memory of that", map(peak_mib, commands(peer)), "{:.0f} MiB")


def langchain(concurrency):
    with serving(seconds=2, media_type="application/json") as url:
        title = "64 cases of a LangChain agent with SQLite, whose model takes 2 s"
        slow_agent(title, LANGCHAIN % url, concurrency, "peer-langchain", memory=concurrency == 64)


def langgraph(concurrency):
    title = "64 cases of a LangGraph agent that waits 2 s"
    slow_agent(title, GRAPH, concurrency, "peer-graph", memory=concurrency == 64)


def instant(count):
    write_suite(count)
    row(f"{count:,} case{'s' * (count > 1)}", median_seconds(commands()), "{:.2f} s")
    if count == 10_000:
        row("Peak memory at 10,000 cases", map(peak_mib, commands()), "{:.0f} MiB")


def http():
    with serving(seconds=0.1) as url:
        write_suite(200, {"http": url}, concurrency=20)
        row("200 HTTP calls of 100 ms, 20 at once", median_seconds(commands("peer-http", url)), "{:.2f} s")


ROWS = {
    "langchain-8": lambda: langchain(8),
    "langchain-64": lambda: langchain(64),
    "langgraph-8": lambda: langgraph(8),
    "langgraph-64": lambda: langgraph(64),
    "no-fork": lambda: slow_agent("The same with `fork: false`", GRAPH, 64, "peer-graph", fork=False),
    "start-up": lambda: instant(1),
    "1000": lambda: instant(1000),
    "10000": lambda: instant(10_000),
    "http": http,
    "size": lambda: row("Installed size", map(megabytes, ["ours", "peer", "peer"]), "{:.0f} MB"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--installed", action="store_true", help="use the environments of the last run as they are")
    parser.add_argument("--row", action="append", choices=ROWS, help="run only this row, or these")
    arguments = parser.parse_args()
    if not arguments.installed:
        install("ours", "-r", ROOT / "requirements.txt", ROOT)
        install("peer", PEER)
        install("peer-http", PEER, "httpx")
        install("peer-graph", PEER, "langgraph==1.3.*")
        install("peer-langchain", PEER, "langchain==1.7.*", "langchain-openai==1.8.*")
    print("| | ci-eval | pydantic-evals | pydantic-evals, tuned |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in arguments.row or ROWS:
            ROWS[name]()
