"""How often drafted checks are red on runs that they were not drafted from.

    python benchmarks/drafts.py FOLDER

FOLDER has runs.jsonl, a recording in which each line has `metadata.reward`, 1 for a good run and 0 for a bad one.
For `changes`, it also has database.json.gz, and effects.jsonl with each run's `changes` to it, as {"table.key": row}.
"""

import gzip
import json
import sys
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

from ci_eval.checks.known import DEFINITION
from ci_eval.drafting.calls import lookups_in
from ci_eval.drafting.cases import draft, fault_in
from ci_eval.errors import CannotTell
from ci_eval.evidence.record import record_of
from ci_eval.formats.reading import Reading, Turn
from ci_eval.model.states import with_states


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def runs_by_task(folder):
    database, tasks = json.loads(gzip.decompress((folder / "database.json.gz").read_bytes())), defaultdict(list)
    for run, effect in zip(lines(folder / "runs.jsonl"), lines(folder / "effects.jsonl"), strict=True):
        # Only the rows that changed, since the rest are alike in every run.
        before, after = ({table: {} for table in database} for _ in range(2))
        for path, row in effect["changes"].items():
            table, key = path.split(".", 1)
            before[table] |= {key: database[table][key]} if key in database[table] else {}
            after[table][key] = row
        record = record_of(Reading(calls_complete=True).read(run["messages"], Turn()), "")
        tasks[run["id"]].append((record, before, after, bool(run["metadata"]["reward"])))
    return tasks.values()


def with_world(runs):
    """Each run's record and whether it is good, with every row that any of them changed."""
    tables = runs[0][1]
    start = {table: {key: row for run in runs for key, row in run[1][table].items()} for table in tables}
    for record, _, after, is_good in runs:
        yield with_states(record, start, {table: start[table] | after[table] for table in tables}), is_good


def is_red(check, record):
    try:
        return not DEFINITION.read(check).evaluate(record, None).passed
    except CannotTell:
        return True


def good(runs):
    return [place for place, (record, is_good) in enumerate(runs) if is_good and not fault_in([record])]


def main(folder):
    seen, red = Counter(), Counter()
    tasks = [list(with_world(runs)) for runs in runs_by_task(folder)]
    for runs in tasks:
        for chosen in (chosen for size in (1, 2, 3) for chosen in combinations(good(runs), size)):
            own = [runs[place][0] for place in chosen]
            # The draft's other inputs are the other tasks, each with as many runs.
            others = ([task[place][0] for place in good(task)[: len(own)]] for task in tasks if task is not runs)
            checks = draft(own, lookups_in([own, *(records for records in others if len(records) == len(own))])).checks
            for record, is_good in (run for place, run in enumerate(runs) if place not in chosen):
                kinds = {next(iter(check)) for check in checks if is_red(check, record)}
                seen[len(chosen), is_good] += 1
                red.update((len(chosen), is_good, kind) for kind in [*kinds, *(["any"] if kinds else [])])
    columns = "any", "tool_called", "only_tools", "changes"
    print(f"| Drafted from | Held-out runs | {' | '.join(columns)} |\n{'|---' * 6}|")
    for (size, is_good), total in sorted(seen.items()):
        shares = " | ".join(f"{red[size, is_good, kind] / total:.0%}" for kind in columns)
        print(f"| {size} good | {total} {'good' if is_good else 'bad'} | {shares} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else sys.exit(__doc__))
