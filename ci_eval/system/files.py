"""Reading, finding and writing users' files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from ci_eval import limits
from ci_eval.errors import CannotGate, Located


def shown(path: Path) -> str:
    """The path as the user would type it from here."""
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    data = bytearray()
    try:
        with path.open("rb") as file:
            # In pieces, since a pipe or a device has no size to look at first.
            size = os.fstat(file.fileno()).st_size
            while max(size, len(data)) <= limit and (piece := file.read(max(size, limits.MIB))):
                data += piece
    except (OSError, ValueError) as error:
        raise CannotGate(f"{shown(path)}: cannot be read: {getattr(error, 'strerror', error)}") from None
    if max(size, len(data)) > limit:
        raise CannotGate(f"{shown(path)}: larger than the limit of {limit // limits.MIB} MiB")
    return bytes(data)


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    data = read_bytes(path, limit)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = 'not UTF-8 text. Save the file as UTF-8 (in a spreadsheet: "CSV UTF-8").'
        raise CannotGate(Located(shown(path), line, cause)) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def upward(folder: Path) -> Iterator[Path]:
    """This folder and those above it, up to the repository's root, or outside one to the working directory."""
    folder = folder.resolve()
    folders = [folder, *folder.parents]
    top = next((f for f in folders if (f / ".git").exists()), None) or Path.cwd()
    yield from folders[: folders.index(top) + 1] if top in folders else [folder]


def check_writable(path: Path) -> None:
    try:
        if path.is_dir():
            raise IsADirectoryError(0, "it is a folder")
        if not is_device(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            _draft(path).touch()
            _draft(path).unlink()
    except OSError as error:
        raise _unwritable(path, error) from None


def write_atomically(path: Path, data: bytes) -> None:
    try:
        if is_device(path):
            path.write_bytes(data)
            return
        try:
            _draft(path).write_bytes(data)
            _draft(path).replace(path.resolve())
        finally:
            _draft(path).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from None


def is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _draft(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.{os.getpid()}.tmp")


def _unwritable(path: Path, error: OSError) -> CannotGate:
    cause = "its folder is a file" if isinstance(error, FileExistsError | NotADirectoryError) else error.strerror
    return CannotGate(f"{shown(path)}: cannot be written: {cause}")
