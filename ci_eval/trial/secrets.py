"""Learning a record's secrets before any check's message can quote or shorten one."""

import msgspec

from ci_eval.model.record import TrialRecord
from ci_eval.text import credentials


def remember_those_in(record: TrialRecord) -> None:
    calls = [(call.arguments, call.result) for call in record.tool_calls]
    # A change's key is the end of its path.
    changes = [{change.path: [change.before or None, change.after or None]} for change in record.changes or ()]
    data = [record.input, record.reply, record.metadata, record.state or None, calls, changes]
    credentials.remember_in(msgspec.json.encode(data).decode())
