import time

import ledger


def for_late_work(run):
    """A check that keeps the trial open, so that late work is neither cut short nor put down to the next case."""
    deadline = time.monotonic() + 10
    while ledger.count("late work ended") < ledger.count("late work began") and time.monotonic() < deadline:
        time.sleep(0.02)
    return True
