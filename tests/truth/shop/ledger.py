"""What really happened, written where ci-eval does not look."""

import json
import os

FOLDER = os.environ["TRUTH_FOLDER"]
PATH = os.path.join(FOLDER, "ledger")


def write(case, event, subject=""):
    # One short append, so that lines from several processes never mix.
    with open(PATH, "a") as file:
        file.write(json.dumps([case, event, subject]) + "\n")


def count(event, case=None):
    with open(PATH) as file:
        return file.read().count(f'"{case}", "{event}", ' if case else f', "{event}", ')
