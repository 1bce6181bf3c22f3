"""The fork server's own life. `targets.processes.fork_server` is the other end."""

from __future__ import annotations

import gc
import json
import os
import select
import socket
import sys
from contextlib import suppress

from ci_eval.worker.forking.libraries import is_standard
from ci_eval.worker.forking.opening import Opening
from ci_eval.worker.forking.sharing import Watch
from ci_eval.worker.pipes import Pipes

_REAP_MILLISECONDS = 5


def serve_forks(entry_point: str, folder: str, pipes: Pipes) -> str:
    """Returns only in a fork, where `pipes` have become its own, with the path of its spool."""
    order = json.loads(pipes.requests.readline())
    if not _has_started_plainly(order["parent"], order["channel"]):
        pipes.answer("value", '{"is_ready": false, "statements": 0}')
        sys.exit()
    channel = socket.socket(fileno=order["channel"])
    channel.set_inheritable(False)
    descriptors = {1, 2, channel.fileno(), pipes.requests.fileno(), pipes.answers.fileno()}
    watch = Watch(order["own_variables"], descriptors)
    opening = Opening(order["limit"], watch.finds_nothing)
    is_ready = opening.run(entry_point, folder)
    watch.stop()
    pipes.answer("value", json.dumps({"is_ready": is_ready, "statements": opening.statements}))
    if not is_ready:
        sys.exit()
    # Or each fork would soon collect the imports' garbage, and so copy every page that it shares.
    gc.collect()
    message, (requests, answers, log) = _fork_on_demand(channel)
    os.setsid()
    channel.close()
    os.dup2(requests, pipes.requests.fileno(), inheritable=False)
    os.dup2(answers, pipes.answers.fileno(), inheritable=False)
    os.dup2(log, 1)
    os.dup2(log, 2)
    for descriptor in requests, answers, log:
        os.close(descriptor)
    worker = json.loads(message)
    os.environ.update(worker["variables"])
    watch.seed_generators()
    return str(worker["spool"])


def _has_started_plainly(parent: int, channel: int) -> bool:
    """A wrapper, a container or a `sitecustomize` may do anything, and must do it for each worker."""
    added = [getattr(sys.modules.get(name), "__file__", None) for name in ("sitecustomize", "usercustomize")]
    is_our_child = os.getppid() == parent and os.path.exists(f"/proc/self/fd/{channel}")
    return is_our_child and all(map(is_standard, filter(None, added)))


def _fork_on_demand(channel: socket.socket) -> tuple[bytes, list[int]]:
    """Returns only in a fork, with the message that asked for it and the descriptors that came with that."""
    # The channel has the number that it had in ci-eval, which may be too high for `select`.
    orders = select.poll()
    orders.register(channel, select.POLLIN)
    while True:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                channel.send(b"ended %d %d" % (ended[0], os.waitstatus_to_exitcode(ended[1])))
        if not orders.poll(_REAP_MILLISECONDS):
            continue
        message, descriptors, _, _ = socket.recv_fds(channel, 2**16, 3)
        if not message:
            os._exit(0)
        try:
            pid = os.fork()
        except OSError:
            pid = -1
        if not pid:
            return message, descriptors
        channel.send(b"started %d 0" % pid)
        for descriptor in descriptors:
            os.close(descriptor)
