"""Whether this process has come by anything that each worker must have for itself."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from ci_eval.worker.forking.libraries import is_standard
from ci_eval.worker.leftovers.processes import has_children
from ci_eval.worker.patching import after_import, wrap

# These go through all the variables, and keep none of ours.
_LIST_VARIABLES = ["ci_eval", "dotenv", "tqdm"]
# What these make of random bytes or the process's id at import is a private marker or key, or is renewed in a fork.
_MAKE_NO_ID = ["filelock", "langchain", "langsmith", "numpy", "openai", "opentelemetry", "psutil", "rich"]
# The state of each module's global generator, which is seeded as the module is imported.
_GENERATORS: dict[str, Callable[[Any], object]] = {
    "random": lambda module: module.getstate(),
    "numpy.random": lambda module: (module.get_state()[1].tobytes(), module.get_state()[2:]),
    "torch": lambda module: module.get_rng_state().tolist(),
}


class Watch:
    def __init__(self, own_variables: dict[str, str], own_descriptors: Collection[int]) -> None:
        """`own_variables` are those that differ from worker to worker."""
        self._own_variables, self._own_descriptors = own_variables, own_descriptors
        self._originals: list[tuple[Any, str, Any]] = []
        self._states: dict[str, object] = {}
        self._is_on, self._has_seen = True, False
        self._wrap(type(os.environ), "__getitem__", self._read_variable)
        self._wrap(os, "urandom", self._make_id)
        self._wrap(os, "getpid", self._make_id)
        for name in _GENERATORS:
            after_import(name, self._note_generator)

    def finds_nothing(self) -> bool:
        if self._has_seen or any(_GENERATORS[name](sys.modules[name]) != was for name, was in self._states.items()):
            return False
        if {name: value for name, value in os.environ.items() if self._is_own(value)} != self._own_variables:
            return False
        if has_children() or signal.getsignal(signal.SIGCHLD) or signal.getitimer(signal.ITIMER_REAL)[0]:
            return False
        return not (_has_open_files(self._own_descriptors) or _has_shared_memory() or _has_threads())

    def stop(self) -> None:
        self._is_on = False
        for owner, name, original in self._originals:
            setattr(owner, name, original)

    def seed_generators(self) -> None:
        """In a fork. Nobody has seeded or used them, so this is what its own import of them would have done."""
        for name in self._states:
            sys.modules[name].seed()

    def _wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        self._originals.append((owner, name, getattr(owner, name)))
        if isinstance(owner, type):
            wrap(owner, name, wrapper)
        else:
            setattr(owner, name, _Function(wrapper, getattr(owner, name)))

    def _note_generator(self, module: Any) -> None:
        if not self._is_on:
            return
        self._states[module.__name__] = _GENERATORS[module.__name__](module)
        if module.__name__ == "random":
            self._wrap(module, "_urandom", self._make_id)
            self._wrap(module.Random, "seed", self._seed)
            self._wrap(module, "getrandbits", self._draw_bits)

    def _read_variable(self, read: Any, environment: Any, name: Any) -> Any:
        value = read(environment, name)
        if self._is_own(os.fsdecode(value)):
            self._note_caller(_LIST_VARIABLES)
        return value

    def _is_own(self, value: str) -> bool:
        return any(own in value for own in self._own_variables.values())

    def _make_id(self, make: Any, *arguments: Any) -> Any:
        self._note_caller(_MAKE_NO_ID)
        return make(*arguments)

    def _seed(self, seed: Any, generator: Any, a: Any = None, version: int = 2) -> None:
        if a is None:
            self._note_caller(_MAKE_NO_ID)
        seed(generator, a, version)

    def _draw_bits(self, draw: Any, count: int) -> Any:
        """From a new generator, so that a harmless caller leaves the global one untouched."""
        return sys.modules["random"].Random().getrandbits(count) if self._is_on else draw(count)

    def _note_caller(self, harmless: list[str]) -> None:
        """The caller is the nearest code outside the standard library, unless that is only importing itself."""
        frame: Any = sys._getframe()
        while frame.f_globals.get("__name__") in (__name__, wrap.__module__) or is_standard(frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>" or not frame.f_back:
                return
            frame = frame.f_back
        self._has_seen |= str(frame.f_globals.get("__name__")).partition(".")[0] not in harmless


class _Function:
    """Like the built-in that it wraps, and unlike a plain function, it becomes no method of a class that keeps it."""

    def __init__(self, wrapper: Callable[..., Any], original: Any) -> None:
        self._wrapper, self._original = wrapper, original

    def __call__(self, *arguments: Any) -> Any:
        return self._wrapper(self._original, *arguments)


def _has_open_files(own_descriptors: Collection[int]) -> bool:
    for name in os.listdir("/proc/self/fd"):
        with suppress(FileNotFoundError):  # The listing's own.
            target = os.readlink(f"/proc/self/fd/{name}")
            if int(name) not in own_descriptors and target not in ("/dev/null", "/dev/urandom"):
                return True
    return False


def _has_shared_memory() -> bool:
    with open("/proc/self/maps", "rb") as maps:
        return b" rw-s " in maps.read()


def _has_threads() -> bool:
    """Some native libraries, such as numpy's, stop their threads for a fork and start them when next needed."""
    if len(os.listdir("/proc/self/task")) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if not (pid := os.fork()):
                os._exit(0)
        os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) > 1
