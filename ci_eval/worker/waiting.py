"""Waiting for the other end of a worker's pipe."""

import os
import select

from ci_eval.worker.clock import Clock

_SPIN_SECONDS = 0.0002


def stay_awake_for(descriptor: int) -> None:
    """Poll for a moment before a blocking read. Waking a core can take longer than a quick agent's whole trial."""
    if hasattr(select, "poll"):
        poller, end = select.poll(), Clock.now() + _SPIN_SECONDS
        poller.register(descriptor, select.POLLIN)
        while not poller.poll(0) and Clock.now() < end:
            os.sched_yield()
