"""The test's end of shop/ledger.py."""

import json
from typing import NamedTuple


class Facts(NamedTuple):
    entries: list

    def __str__(self):
        return ", ".join(dict.fromkeys(f"{event} {subject}".strip() for _, event, subject in self.entries))

    def of(self, case):
        return Facts([entry for entry in self.entries if entry[0] == case])

    def count(self, event, subject=None):
        return sum(entry[1] == event and subject in (None, entry[2]) for entry in self.entries)

    def subjects(self, event):
        return {entry[2] for entry in self.entries if entry[1] == event}


class Ledger:
    def __init__(self, folder):
        self.path = folder / "ledger"
        self.path.touch()

    def write(self, case, event, subject=""):
        with self.path.open("a") as file:
            file.write(json.dumps([case, event, subject]) + "\n")

    def read(self):
        # What follows the last line break may be half written.
        return Facts([json.loads(line) for line in self.path.read_text().split("\n")[:-1]])

    def take(self):
        facts = self.read()
        self.path.write_text("")
        return facts
