"""Manifests for `shop.py`."""

import sys

from support.project import manifest

KINDS = "python", "command"
NOTHING = {"changes": {}}


def call(kind, name):
    return {"python": f"shop:{name}"} if kind == "python" else {"command": [sys.executable, "shop.py", name]}


def shop(*cases, agent="python", hooks="python", files=None, **keys):
    world = {name: call(hooks, name) for name in ("setup", "state", "teardown")} if hooks else {}
    target = call(agent, "agent") | ({"stdin": "json"} if agent == "command" else {})
    return manifest(*cases, **{"target": target, **keys}, world=world | ({"files": files} if files else {}))


def messages(outcome, id):
    trial = outcome.cases[id]["trials"][0]
    return "\n".join([trial["run"]["error"] or "", *(check["message"] for check in trial["checks"])])
