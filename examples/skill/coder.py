"""A stand-in for Claude Code, which prints the same events. It uses a skill whose description shares a long word."""

import json
import re
import sys
from pathlib import Path


def emit(kind, **fields):
    print(json.dumps({"type": kind, "parent_tool_use_id": None, "session_id": "1", **fields}))


def long_words(text):
    return set(re.findall(r"[a-z]{7,}", text.lower()))


task = sys.stdin.read()
emit("system", subtype="init", tools=["Edit", "Read", "Skill"])
for path in sorted(Path(".claude/skills").glob("*/SKILL.md")):
    name, description = path.parent.name, re.search(r"(?m)^description: (.*)", path.read_text())[1]
    if long_words(task) & long_words(description):
        call = {"type": "tool_use", "id": name, "name": "Skill", "input": {"skill": name}}
        result = {"type": "tool_result", "tool_use_id": name, "content": f"Launching skill: {name}"}
        emit("assistant", message={"content": [call]})
        emit("user", message={"content": [result]})
emit("assistant", message={"content": [{"type": "text", "text": "Done."}]})
emit("result", subtype="success", is_error=False, num_turns=1, result="Done.")
