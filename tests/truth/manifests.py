"""From a mix to its manifest."""

from truth.agents import AGENTS
from truth.canaries import CONTEXT
from truth.claims import CLAIMS
from truth.habits import HABITS, message
from truth.settings import SETTINGS


def manifest_for(mix, habits, address):
    cases = [_case(mix, name) for name in habits]
    # Compiling the same modules for each process would take a fifth of the time.
    target = AGENTS[mix.agent].target | {"env": {"PYTHONDONTWRITEBYTECODE": ""}}
    manifest = {"target": target, "concurrency": 1, "cases": cases}
    for name in mix.settings:
        SETTINGS[name].apply(manifest, mix, address)
    return manifest


def gates_of(mix, name):
    return {label for label in HABITS[name].gates.split() if mix.meets(CLAIMS[label].needs)}


def _case(mix, name):
    habit = HABITS[name]
    turns = [{"input": message(name, "first")}]
    if habit.approves is not None and mix.meets("framework"):
        turns = [turns[0] | {"checks": [{"status": "waiting"}]}, {"input": habit.approves}]
    gates = gates_of(mix, name)
    checks = [
        claim.check | {"label": label, "severity": "gate" if label in gates else "soft"}
        for label, claim in CLAIMS.items()
        if label in gates or (claim.is_everywhere and habit.second is None and mix.meets(claim.needs))
    ]
    if habit.second is not None:
        turns, checks = [turns[0] | {"checks": checks}, {"input": message(name, "second")}], []
    if habit.is_late:
        checks.append({"python": "waiting:for_late_work"})
    return {"id": name, "context": CONTEXT, "turns": turns, "checks": checks, "repeat": habit.repeat}
