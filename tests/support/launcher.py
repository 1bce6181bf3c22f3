"""Run by path, in place of `python -m ci_eval`. It gives ci-eval the test's clock, if there is one.

With `--serve DESCRIPTOR` it imports once what most runs need, and forks for each run. `warm.py` is the other end.
"""

import gc
import importlib
import json
import os
import socket
import sys

import clock

# Of our own modules, only those that every `check` loads, so that the others are still loaded by whoever needs them.
PRELOADED = "ci_eval.cli.check", "ci_eval.run.runner"
LIBRARIES = "http.server", "jsonpath_ng.ext", "jsonschema", "psutil", "rapidfuzz", "regex", "requests", "yaml"


def serve(channel):
    """Returns only in a fork, which has then become the run that was asked for."""
    for name in *PRELOADED, *LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    with channel, channel.makefile("rb") as lines:
        while outputs := socket.recv_fds(channel, 1, 2)[1]:
            request = json.loads(lines.readline())
            if not (pid := os.fork()):
                return become(outputs, **request)
            for descriptor in outputs:
                os.close(descriptor)
            channel.sendall(b"%d\n" % pid)
            channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


def become(outputs, arguments, cwd, env):
    for number, descriptor in enumerate(outputs, 1):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments


if __name__ == "__main__":
    del sys.path[0], sys.modules["clock"]
    if sys.argv[1:2] == ["--serve"]:
        serve(socket.socket(fileno=int(sys.argv[2])))
    if path := os.environ.get(clock.VARIABLE):
        clock.Clock(path).install()

    from ci_eval.__main__ import main

    main()
