"""The world's hooks. Each trial's data is a file, because the hooks and the agent may be different processes."""

import json
import os

import ledger

session = None


def enter(session_id):
    global session
    session = session_id


def setup(session_id, folder=None):
    enter(session_id)
    os.environ["SESSION_TOKEN"] = "canary-setup-0123456789"
    _save({"folder": folder and str(folder), "order": "open"})


def state(session_id):
    enter(session_id)
    return {"order": _load()["order"], "old_order": "cancelled", "api_token": "canary-state-0123456789"}


def refund():
    if not os.path.exists(_path()):
        return
    data = _load()
    _save(data | {"order": "refunded"})
    if data["folder"]:
        with open(os.path.join(data["folder"], "refunds.txt"), "w") as file:
            file.write("refunded")


def _path():
    return os.path.join(ledger.FOLDER, f"world-{session}")


def _load():
    with open(_path()) as file:
        return json.load(file)


def _save(data):
    with open(_path(), "w") as file:
        json.dump(data, file)
