"""Jobs that differ get different keys, and the shards of one run get the same."""

import json
from itertools import product

import pytest
from support.github import BASE

from ci_eval.github import keys

CALLED = json.dumps({"check_run_id": 5, "workflow_ref": "acme/shop/.github/workflows/shared.yml@refs/heads/main"})


def test_keys_of_stored_baselines_do_not_change(shop):
    plain = json.dumps({"check_run_id": 5, "workflow_ref": "acme/shop/.github/workflows/evals.yml@refs/heads/main"})
    assert [
        shop.run(BASE, job=plain, **inputs).artifact.name
        for inputs in (
            {"matrix": "null"},
            {"matrix": '{"model": "b", "os": "a"}'},
            {"matrix": '{"shard": 2}', "args": "--shard 2/3"},
            {"key": "support", "matrix": '{"model": "b"}'},
        )
    ] == [
        "ci-eval-Evals-evals-6d7e2054",
        "ci-eval-Evals-evals-b-a-f50be053",
        "ci-eval-Evals-evals-6d7e2054-shard-2-of-3",
        "ci-eval-support-a1860308",
    ]


@pytest.mark.parametrize(
    "job",
    [
        lambda model, n: ("", {"model": model, "shard": n}),
        lambda model, n: ("", {"model": model, "shardIndex": n, "shardTotal": 3}),
        lambda model, n: ("", {"seed": model, "os": "linux", "part": n}),
        lambda model, n: ("", {"model": model, "part": f"{n}/3"}),
        lambda model, n: ("", {"flags": f"--tag {model} --shard {n}/3"}),
        lambda model, n: ("", {"model": f"m{model}", "part": n - 1}),
        lambda model, n: ("", {"job": {"model": model, "shard": n, "args": f"--shard {n}/3"}}),
        lambda model, n: (f"evals ({model}, {n})", None),
        lambda model, n: (f"evals ({model})", {"shard": n}),
    ],
)
def test_models_and_shards(job):
    found = {}
    for model, n in product([1, 2, "gpt"], [1, 2, 3]):
        caller, matrix = job(model, n)
        found.setdefault(keys.variant(caller, json.dumps(matrix), (n, 3)), []).append(model)
    assert list(found.values()) == [[1] * 3, [2] * 3, ["gpt"] * 3]


def test_green_model_does_not_replace_a_red_one(shop, github):
    for model, answer in ("a", "no"), ("b", "ok"):
        shop.pull_request(answer, args="--shard 1/2", matrix=json.dumps({"model": model, "shard": 1}))
    assert ["❌" in comment.split("\n")[1] for comment in github.ours] == [True, False]


def test_two_callers_of_one_workflow(shop, github):
    for github.job_name, answer in ("sales / evals", "ok"), ("support / evals", "no"):
        shop.run(BASE, answer, job=CALLED)
    for github.job_name, code in ("sales / evals", 1), ("support / evals", 0):
        assert shop.pull_request(job=CALLED).code == code
    assert len(github.ours) == 2


def test_unknown_caller_gets_no_other_jobs_baseline(shop, github):
    shop.run(BASE, "no")
    github.denied = "GET /actions/jobs"
    outcome = shop.pull_request(job=CALLED)
    assert outcome.code == 1 and "Set key" in outcome.summary
