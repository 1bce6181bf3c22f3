"""The settings, each of which is on or off in a mix."""

from collections.abc import Callable
from typing import NamedTuple

from truth.agents import PYTHON
from truth.canaries import canary
from truth.habits import HABITS, message

ANSWERS = "evals.answers.json"
CONCURRENCY = 2
FAKED = "send_email"
# Not all, so that the other sources still have calls that they alone see.
WATCHED = FAKED, "issue_refund", "verify_customer", "log_in", "close_account"


class Setting(NamedTuple):
    # It edits the manifest, given the mix and the provider's address. running.py has the settings that are flags.
    apply: Callable = lambda manifest, mix, address: None
    needs: str = ""
    # It only changes how trials are run, so the verdicts must be those of the same mix without it.
    is_a_way: bool = False
    # How many more runs of the agent it costs, which steers the choice of mixes.
    runs: float = 0


def _observe(manifest, mix, address):
    _add_to_target(manifest, {"ONLY_TEXT": "1"}, observe={"openai": address})


def _tools(manifest, mix, address):
    _add_to_target(manifest, {}, tools=[f"tools:{name}" for name in WATCHED])


def _mcp(manifest, mix, address):
    command = [*PYTHON, "tool_server.py", "--token", canary("mcp")]
    _add_to_target(manifest, {"SHOP_SERVER": "{{ mcp.shop }}"}, mcp={"shop": command})


def _add_to_target(manifest, env, **keys):
    manifest["target"] |= {"env": manifest["target"]["env"] | env, **keys}


def _fakes(manifest, mix, address):
    # With nothing in front of its tool, a fake makes an error. On every case, that would leave nothing to test.
    for case in manifest["cases"]:
        habit = HABITS[case["id"]]
        if mix.meets("framework|tools|mcp") or FAKED in habit.model + habit.aside or habit.code == "email":
            case["fakes"] = {FAKED: {"returns": "not really sent"}}


def _world(**keys):
    return lambda manifest, mix, address: manifest.setdefault("world", {"setup": {"python": "world:setup"}}).update(
        keys
    )


def _user(manifest, mix, address):
    manifest["simulator"] = {"chat": "simulator", "base_url": address, "api_key": "${OPENAI_API_KEY}"}
    for case in manifest["cases"]:
        del case["turns"]
        case["user"] = message(case["id"], "user")


def _top(**keys):
    return lambda manifest, mix, address: manifest.update(keys)


SETTINGS = {
    "observe": Setting(_observe),
    "tools": Setting(_tools, needs="python"),
    "mcp": Setting(_mcp, needs="!framework", runs=0.5),
    "fakes": Setting(_fakes, needs="python|mcp"),
    "state": Setting(_world(state={"python": "world:state"})),
    "folder": Setting(_world(files="repo")),
    "user": Setting(_user, runs=0.3),
    "reuse": Setting(_top(reuse=True), needs="observe", is_a_way=True, runs=1.5),
    # The run records, and one with no key follows it. One framework stands for those that want a key at import.
    "file": Setting(_top(reuse={"file": ANSWERS}), "observe !reuse loop|agents-sdk", is_a_way=True, runs=1),
    # The search plays a case many times, and works in the proxy, so the cheapest agent will do.
    "blame": Setting(needs="reuse loop", is_a_way=True, runs=1),
    "concurrency": Setting(_top(concurrency=CONCURRENCY), is_a_way=True),
    "no-fork": Setting(lambda manifest, *_: manifest["target"].update(fork=False), "python", is_a_way=True, runs=0.5),
    "kill": Setting(is_a_way=True, runs=0.8),
    "cap": Setting(is_a_way=True, runs=0.8),
    "shards": Setting(is_a_way=True, runs=0.8),
}
