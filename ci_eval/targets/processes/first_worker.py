"""An agent's first worker on Linux. It imports the agent only when told to, and may then become a template."""

import socket
from typing import TYPE_CHECKING, NamedTuple

from ci_eval.targets.processes.workers import Recipe, Worker

if TYPE_CHECKING:
    from ci_eval.proxy.route import ProxyRoute


class FirstWorker(NamedTuple):
    recipe: Recipe
    worker: Worker
    channel: socket.socket


def start(recipe: Recipe, route: "ProxyRoute | None") -> FirstWorker:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with theirs:
        return FirstWorker(recipe, recipe.start(route, theirs.fileno()), ours)
