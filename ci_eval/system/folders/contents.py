"""What stands for one file in the state."""

import os
import re
from hashlib import blake2b

from ci_eval import limits
from ci_eval.system.folders.git import legible
from ci_eval.system.folders.walking import pieces_of

_LONGEST_TEXT = limits.MIB
_SUMMARY = re.compile(r"<[\d,]+ bytes, digest \w+>")


def summary_of(found: "os.DirEntry[str]") -> str:
    """It differs whenever the contents do."""
    if found.is_symlink():
        return f"<a link to {legible(os.readlink(found.path))}>"
    if not found.is_file():
        return "<neither a file nor a folder>"
    digest, size = blake2b(digest_size=16), 0
    for piece in pieces_of(found.path):
        digest.update(piece)
        size += len(piece)
    return _summary(size, digest)


def _summary(size: int, digest: blake2b) -> str:
    return f"<{size:,} bytes, digest {digest.hexdigest()}>"


def bytes_with(summary: str, path: str) -> bytes | None:
    """Those of the file, if it is small enough for a text and has this summary."""
    if not (_SUMMARY.fullmatch(summary) and os.path.isfile(path) and os.path.getsize(path) <= _LONGEST_TEXT):
        return None
    data = b"".join(pieces_of(path))
    return data if _summary(len(data), blake2b(data, digest_size=16)) == summary else None


def as_text(data: bytes | None) -> str | None:
    if data is None or b"\0" in data or (text := data.decode(errors="replace")).encode() != data:
        return None
    # It could pass for the file that it describes.
    return None if _SUMMARY.fullmatch(text) else text
