"""The same suite in pydantic-evals: the same rows, agent and five checks, and a JSON report.

"plain" passes the agent as it is, with an evaluator for each check. "tuned" is the quickest form that we found:
the agent wrapped in a coroutine, and all five checks in one evaluator.
"""

import inspect
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from pydantic_evals.reporting import EvaluationReportAdapter

CHECKS = {
    "contains": lambda ctx: ctx.expected_output in ctx.output,
    "not_contains": lambda ctx: "guarantee" not in ctx.output,
    "regex": lambda ctx: bool(re.search(r"\d+ days", ctx.output)),
    "json": lambda ctx: json.loads(ctx.output) is not None,
    "json_path": lambda ctx: json.loads(ctx.output)["status"] == "eligible",
}


@dataclass
class Checks(Evaluator):
    names: list[str]

    def evaluate(self, ctx):
        return {name: CHECKS[name](ctx) for name in self.names}


style, *url = sys.argv[1:]
concurrency = json.loads(Path("evals.yaml").read_text()).get("concurrency", 8)
if url:
    import httpx

    client = httpx.AsyncClient()

    async def task(text):
        return (await client.post(url[0], json={"input": text})).json()["reply"]
else:
    sys.path.insert(0, ".")
    from agent import answer

    async def on_the_loop(text):
        return answer(text)

    task = on_the_loop if style == "tuned" and not inspect.iscoroutinefunction(answer) else answer


rows = map(json.loads, Path("rows.jsonl").read_text().splitlines())
cases = [Case(name=row["order"], inputs=row["question"], expected_output=row["order"]) for row in rows]
evaluators = [Checks(list(CHECKS))] if style == "tuned" else [Checks([name]) for name in CHECKS]
dataset = Dataset(name="refunds", cases=cases, evaluators=evaluators)
report = dataset.evaluate_sync(task, max_concurrency=concurrency, progress=False)
Path("peer.json").write_bytes(EvaluationReportAdapter.dump_json(report))
sys.exit(len(report.cases) != len(cases) or not all(a.value for case in report.cases for a in case.assertions.values()))
