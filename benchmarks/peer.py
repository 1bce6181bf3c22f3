"""ci-eval beside pydantic-evals, each freshly installed in an environment of its own, as whole processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import ROOT, median_seconds, peak_mib, serving, write_suite

HOME = ROOT / ".venv/bench"


def install(name, *packages):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", HOME / name], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", HOME / name, "install", "--quiet", *packages], check=True)


def megabytes(name):
    return sum(path.stat().st_size for path in (HOME / name / "lib").rglob("*") if path.is_file()) / 1e6


def main():
    ours = [HOME / "ours/bin/ci-eval", "check", "--json", "report.json"]
    peer = [HOME / "peer/bin/python", ROOT / "benchmarks/peer_suite.py"]

    def row(title, values, unit):
        mine, theirs = (f"{value:.2f}" if unit == "s" else f"{value:.0f}" for value in values)
        print(f"| {title} | {mine} {unit} | {theirs} {unit} | {values[1] / values[0]:.1f}x |", flush=True)

    print("| | ci-eval | pydantic-evals | Ratio |\n|---|---|---|---|")
    for count in 1, 1000, 10_000:
        write_suite(count)
        row(f"{count:,} case{'s' * (count > 1)}", median_seconds([ours, peer]), "s")
    row("Peak memory at 10,000 cases", [peak_mib(ours), peak_mib(peer)], "MiB")
    with serving(seconds=0.1) as url:
        write_suite(200, {"http": url}, concurrency=20)
        row(
            "200 HTTP calls of 100 ms, 20 at once",
            median_seconds([ours, [HOME / "peer-http/bin/python", peer[1], url]]),
            "s",
        )
    row("Installed size", [megabytes("ours"), megabytes("peer")], "MB")


if __name__ == "__main__":
    if "--installed" not in sys.argv:
        install("ours", "-r", ROOT / "requirements.txt", ROOT)
        install("peer", "pydantic-evals==2.85.*")
        install("peer-http", "pydantic-evals==2.85.*", "httpx")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(Path.home())
