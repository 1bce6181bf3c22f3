"""The agents. Their code is in shop/, and they all have the same tools and the same habits."""

import sys
from typing import NamedTuple

from truth.canaries import canary


class Agent(NamedTuple):
    target: dict
    # Habits and settings ask for these words, as they do for the agent's name.
    traits: str
    # Roughly the processor time to start a run, and to play each case once. They steer the choice of mixes.
    start_seconds: float
    play_seconds: float


# Without `site`, a Python program starts in half the time.
PYTHON = [sys.executable, "-S"]
SERVER = {
    "start": [*PYTHON, "server.py", "{{ port }}", "--token", canary("start")],
    "http": "http://127.0.0.1:{{ port }}/",
    "headers": {"X-Shop": "${SHOP_HEADER}"},
}

AGENTS = {
    "loop": Agent({"python": "loop:answer"}, "python", 0.25, 0.1),
    "langchain": Agent({"python": "with_langchain:agent"}, "python framework", 2.2, 0.6),
    "pydantic-ai": Agent({"python": "with_pydantic_ai:agent"}, "python framework", 1.7, 0.4),
    "agents-sdk": Agent({"python": "with_agents_sdk:agent"}, "python framework", 1.7, 0.4),
    "command": Agent(
        {"command": [*PYTHON, "command.py", f"--api-key={canary('command')}"], "stdin": "json"}, "", 0.1, 2
    ),
    "server": Agent(SERVER, "", 0.25, 0.1),
}
