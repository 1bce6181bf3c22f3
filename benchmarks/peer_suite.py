"""The same suite in pydantic-evals: the same rows, agent and five checks, and a JSON report."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from pydantic_evals.reporting import EvaluationReportAdapter


@dataclass
class FiveChecks(Evaluator):
    """One async evaluator, which is its quickest way to run five checks."""

    async def evaluate(self, ctx):
        return {
            "contains": ctx.expected_output in ctx.output,
            "not_contains": "guarantee" not in ctx.output,
            "regex": bool(re.search(r"\d+ days", ctx.output)),
            "json": json.loads(ctx.output) is not None,
            "json_path": json.loads(ctx.output)["status"] == "eligible",
        }


if sys.argv[1:]:
    import httpx

    client, concurrency = httpx.AsyncClient(), 20

    async def task(text):
        return (await client.post(sys.argv[1], json={"input": text})).json()["reply"]
else:
    sys.path.insert(0, ".")
    from agent import answer

    concurrency = 8

    async def task(text):
        return answer(text)


rows = map(json.loads, Path("rows.jsonl").read_text().splitlines())
cases = [Case(name=row["order"], inputs=row["question"], expected_output=row["order"]) for row in rows]
dataset = Dataset(name="refunds", cases=cases, evaluators=[FiveChecks()])
report = dataset.evaluate_sync(task, max_concurrency=concurrency, progress=False)
Path("peer.json").write_bytes(EvaluationReportAdapter.dump_json(report))
sys.exit(len(report.cases) != len(cases) or not all(a.value for case in report.cases for a in case.assertions.values()))
