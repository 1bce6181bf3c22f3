"""Reading, finding and writing users' files."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ci_eval import limits
from ci_eval.errors import Located, RunError


def shown(path: Path) -> str:
    """The path as the user would type it from here."""
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except (OSError, ValueError) as error:
        raise RunError(f"{shown(path)}: cannot be read: {getattr(error, 'strerror', error)}") from None


def rest_of(file: IO[bytes], name: str, limit: int, start: bytes = b"") -> bytes:
    data, size = bytearray(start), 0
    with suppress(OSError):  # It is inside an archive.
        size = os.fstat(file.fileno()).st_size
    # In pieces, since a pipe or a device has no size to look at first.
    while max(size, len(data)) <= limit and (piece := file.read(max(size, limits.MIB))):
        data += piece
    if max(size, len(data)) > limit:
        raise RunError(f"{name}: larger than the limit of {limit // limits.MIB} MiB")
    return bytes(data)


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    with opened(path) as file:
        return rest_of(file, shown(path), limit)


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    return as_text(read_bytes(path, limit), shown(path))


def as_text(data: bytes, name: str) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = 'not UTF-8 text. Save the file as UTF-8 (in a spreadsheet: "CSV UTF-8").'
        raise RunError(Located(name, line, cause)) from None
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
        raise unwritable(path, error) from None


def holds_answers(path: Path) -> bool:
    """Whether `--record` wrote it."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return b'"kind": "ci-eval answers"' in file.read(64)
    return False


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    try:
        if is_device(path):
            _write(path, data)
            return
        try:
            _write(_draft(path), data)
            _draft(path).replace(path.resolve())
        finally:
            _draft(path).unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from None


def _write(path: Path, data: bytes | Iterable[bytes]) -> None:
    with path.open("wb", buffering=limits.MIB) as file:
        file.writelines([data] if isinstance(data, bytes) else data)


def is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _draft(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.{os.getpid()}.tmp")


def unwritable(path: Path, error: OSError) -> RunError:
    cause = "its folder is a file" if isinstance(error, FileExistsError | NotADirectoryError) else error.strerror
    return RunError(f"{shown(path)}: cannot be written: {cause}")
