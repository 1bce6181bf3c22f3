"""The manifest's `reuse`."""

from hashlib import blake2b
from pathlib import Path
from typing import Annotated

from ci_eval.errors import RunError
from ci_eval.syntax import shapes
from ci_eval.syntax.options import Record, record_shape
from ci_eval.syntax.patterns import PATTERN, Pattern
from ci_eval.syntax.shapes import FILE, FLAG, NAME, Invalid, either, is_mapping, one_or_more
from ci_eval.system import files
from ci_eval.text.wording import quote

_BY_PRODUCTS = frozenset({"__pycache__", ".git", ".DS_Store", "Thumbs.db"})


def _in_project(path: Path) -> Path:
    """A pull request chooses this path and the links on it, and `--record` writes there."""
    root = list(files.upward(shapes.folder.get(Path())))[-1]
    try:
        real = path.resolve()
        is_other = real.exists() and not real.is_file()
    except (OSError, RuntimeError, ValueError) as error:
        raise Invalid(f"cannot be used as a path: {error}") from None
    if not real.is_relative_to(root) or ".git" in map(str.lower, real.relative_to(root).parts):
        raise Invalid(f"{files.shown(path)} leads out of the project's files. Name one that is committed with them.")
    if is_other or real.suffix != ".json":
        raise Invalid(f"{files.shown(path)} must be a file whose name ends in .json")
    return path


def _is_by_product(file: Path, folder: Path) -> bool:
    """These differ between the author's checkout and CI's. Any other file may matter, even one that git ignores."""
    return not _BY_PRODUCTS.isdisjoint(file.relative_to(folder).parts) or files.holds_answers(file)


def _digest(name: str) -> tuple[str, str]:
    path, digest = shapes.folder.get(Path()) / name, blake2b(digest_size=10)
    try:
        inside = (file for file in path.rglob("*") if file.is_file() and not _is_by_product(file, path))
        for file in sorted(inside, key=Path.as_posix) if path.is_dir() else [path]:
            # Git may check a file out with either line ending.
            digest.update(repr(file.relative_to(path).parts).encode() + files.read_bytes(file).replace(b"\r\n", b"\n"))
    except (RunError, OSError, ValueError) as error:
        raise Invalid(str(error)) from None
    return name, digest.hexdigest()


def _selective(pattern: Pattern) -> Pattern:
    if pattern.matches_anything:
        raise Invalid(
            f"{quote(pattern.text)} matches empty text. Write what always stands around the part that varies."
        )
    return pattern


class ReuseKeys(Record):
    file: Annotated[Path | None, FILE.then(_in_project), "Answers to commit with the code. --record writes it."] = None
    ignore: Annotated[
        tuple[Pattern, ...],
        one_or_more(PATTERN.then(_selective), empty=True).then(tuple),
        "Patterns for text that may differ between requests.",
    ] = ()
    # From each name to a digest of what it holds.
    depends_on: Annotated[
        dict[str, str],
        one_or_more(NAME.then(_digest), empty=True).then(dict),
        "Files or folders. If one of them changed, nothing is reused.",
    ] = {}


REUSE = either(FLAG.then(lambda is_on: ReuseKeys() if is_on else None), record_shape(ReuseKeys), is_mapping)
