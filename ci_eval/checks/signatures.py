"""What a check means, as bytes that stay the same from release to release."""

from typing import Any

import msgspec

from ci_eval.syntax.options import Record
from ci_eval.syntax.paths import Lookup
from ci_eval.syntax.patterns import Pattern


def spelled(record: Record, without: tuple[str, ...] = ()) -> dict[str, Any]:
    """What the manifest gave, under the names that the first stored reports hashed."""
    names = {record.kind: "value", "with": "with_"}
    return {names.get(key, key): value for key, value in record.given.items() if key not in without}


def _as_data(value: Any) -> Any:
    if isinstance(value, Pattern):
        return {"$regex": value.text}
    if isinstance(value, Lookup):
        return value.text
    return spelled(value) if isinstance(value, Record) else value.written()


encode = msgspec.json.Encoder(enc_hook=_as_data, order="sorted").encode
