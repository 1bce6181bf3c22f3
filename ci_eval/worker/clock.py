"""The real time, even once the agent has frozen its own."""

import time


class Clock:
    # Taken before the agent is imported. In a module's own variable, freezegun would find it and replace it.
    now = staticmethod(time.perf_counter)
