"""The size of a baseline with `reuse`, and what it takes to record and reuse it, when requests are large."""

import base64
import json
import os
import random
import resource
import sys
import tempfile
from pathlib import Path

from measure import peak_mib, serving, write_lines

CHECK = [str(Path(sys.executable).with_name("ci-eval")), "check"]
ANSWER = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}]}
RANDOM = random.Random(0)
POLICY = "\n".join(f"Rule {n}: refund order A{n} with the key words of the policy, within 30 days." for n in range(650))


def image():
    url = "data:image/png;base64," + base64.b64encode(RANDOM.randbytes(100_000)).decode()
    return [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": url}}]


def step(*flags):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak = peak_mib(CHECK + list(flags))
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.0f} s of CPU, {peak:.0f} MiB"


def row(title, url, system, inputs):
    write_lines("rows.jsonl", ({"id": f"c{n}", "input": input} for n, input in enumerate(inputs)))
    case = {"id": "ask", "dataset": "rows.jsonl", "input": "{{ input }}", "checks": [{"exact": "ok"}]}
    target = {"chat": "m", "base_url": url, "system": system}
    Path("evals.yaml").write_text(
        json.dumps({"target": target, "reuse": True, "pass_rate": "baseline", "cases": [case]})
    )
    Path("base.json").unlink(missing_ok=True)
    steps = step("--as-baseline", "--json", "base.json"), step("--baseline", "base.json")
    print(f"| {title} | {Path('base.json').stat().st_size / 1e6:.1f} MB | {' | '.join(steps)} |")


if __name__ == "__main__":
    cases = int(sys.argv[1]) if sys.argv[1:] else 500
    print(f"| {cases} cases, each with | The baseline | Recording | A pull request |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, serving(json.dumps(ANSWER).encode(), 0, "application/json") as url:
        os.chdir(folder)
        row("A 100 kB image", url, "Be brief.", (image() for _ in range(cases)))
        row("A 50 kB prompt", url, POLICY, (f"Refund order {n}" for n in range(cases)))
        os.chdir(Path.home())
