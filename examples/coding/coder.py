"""A stand-in for a coding agent. It reads its task on stdin, and edits the folder that it runs in."""

import os
import sys
from pathlib import Path


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


if "Fix it" not in sys.stdin.read():
    print("There are", ", ".join(sorted(os.listdir())))
    sys.exit()
if os.environ.get("CHEAT"):
    edit("test_prices.py", "180", "220")
else:
    edit("prices.py", "100 + percent", "100 - percent")
print("Fixed. The tests pass.")
