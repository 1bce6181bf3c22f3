"""What a world costs for each trial: a large state, many paths into it, and a large folder."""

import json
import os
import statistics
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from measure import peak_mib, seconds

RUNS = 3
COMMAND = str(Path(sys.executable).with_name("ci-eval"))
AGENT = """import json, pathlib
database = json.loads(pathlib.Path("database.json").read_text())
def state():
    return database
def answer(text, folder):
    database["orders"]["0"]["edits"] += 1
    for row in database.get("rows", ()):
        row["edits"] += 1
    if folder:
        pathlib.Path(folder, "0/0.py").write_text("edited")
    return "ok"
"""


def write_state(megabytes):
    def order(n):
        items = [{"sku": f"S{n}-{item}", "price": n % 500, "gift": False} for item in range(3)]
        return {"customer": f"customer_{n}", "status": "open", "edits": 0, "items": items}

    count = megabytes * 10**6 // len(json.dumps({10_000: order(10_000)}))
    Path("database.json").write_text(json.dumps({"orders": {n: order(n) for n in range(count or 1)}}))


def write_list(count):
    """Gives a `changes` that names a path into each of its rows."""
    # With the note, neither size of state is small enough to store whole, which would be other work.
    rows = [{"id": n, "note": "x" * 60, "edits": 0} for n in range(count)]
    Path("database.json").write_text(json.dumps({"orders": {0: {"edits": 0}}, "rows": rows}))
    return {path: {"$gt": 0} for path in ["orders.0.edits", *(f"rows.{n}.edits" for n in range(count))]}


def write_folder(files):
    for n in range(files):
        Path(f"repo/{n // 100}").mkdir(parents=True, exist_ok=True)
        Path(f"repo/{n // 100}/{n}.py").write_text(f"value = {n:>23}\n" * 128)


def spent(world, changes, repeat):
    """Seconds on the clock, and of processor time."""
    case = {"id": "a", "input": "a", "repeat": repeat, "checks": [{"changes": changes}]}
    suite = {"target": {"python": "agent:answer"}, "world": world, "concurrency": 1, "cases": [case]}
    Path("evals.yaml").write_text(json.dumps(suite))
    before = sum(os.times()[2:4])
    return seconds([COMMAND, "check", "--json", "report.json"]), sum(os.times()[2:4]) - before


def report(name, world, changes, trials):
    """Starting up is the same for one trial as for many, so the difference leaves it out."""
    pairs = [(spent(world, changes, 1), spent(world, changes, 1 + trials)) for _ in range(RUNS)]
    clock, processor = (statistics.median((many[n] - one[n]) / trials for one, many in pairs) for n in (0, 1))
    print(f"| {name} | {clock:.2f} s | {processor:.2f} s |", flush=True)


def report_memory(trials=8, files=4000):
    """Each trial waits for all the others, so that they hold their folders at once."""
    Path("large").mkdir()
    for n in range(files):
        Path(f"large/{n}.txt").write_text(f"{n:>63}\n" * 1024)
    Path("arrived").mkdir()
    wait = f"touch {Path.cwd()}/arrived/$$; until [ $(ls {Path.cwd()}/arrived | wc -l) = {trials} ]; do sleep 0.2; done"
    cases = [{"id": f"c{n}", "input": "a", "checks": [{"changes": {"files.0.txt": "ok\n"}}]} for n in range(trials)]
    suite = {"target": {"command": ["sh", "-c", f"{wait}; echo ok | tee 0.txt"]}, "world": {"files": "large"}}
    Path("evals.yaml").write_text(json.dumps(suite | {"concurrency": trials, "cases": cases}))
    peak = peak_mib([COMMAND, "check", "--json", "report.json"])
    assert json.loads(Path("report.json").read_text())["passed"]
    print(f"\n{trials} trials at once in a folder of {files // 16} MiB: {peak:.0f} MiB of memory in all")


def main():
    print("| World | Time a trial | Processor time |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("agent.py").write_text(AGENT)
        for megabytes, trials in (3, 10), (30, 2):
            write_state(megabytes)
            report(
                f"{megabytes} MB state, `python` hook",
                {"state": {"python": "agent:state"}},
                {"orders.0.edits": {"$gt": 0}},
                trials,
            )
            report(f"{megabytes} MB state, `command` hook", {"state": {"command": "cat database.json"}}, {}, trials)
        for paths, trials in (1000, 20), (10_000, 4):
            report(f"{paths:,} paths into a list", {"state": {"python": "agent:state"}}, write_list(paths), trials)
        write_state(0)
        # With their subfolders, 19,800 files come just under the limit.
        for files, trials in (2000, 10), (19_800, 2):
            write_folder(files)
            report(f"{files:,} files of 4 KiB", {"files": "repo"}, {"files.0/0.py": "edited"}, trials)
        report_memory()


if __name__ == "__main__":
    main()
