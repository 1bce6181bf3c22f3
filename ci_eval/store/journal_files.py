"""The journals beside a report. Each run has its own: report.json.journal, then report.json.2.journal, and so on."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from ci_eval.errors import RunError
from ci_eval.system import files, platform


def locked(path: Path) -> IO[bytes] | None:
    """Opened or created. None if a run that is alive has it."""
    file = platform.open_removable(path)
    with suppress(FileNotFoundError):
        # Its last holder may have replaced or removed it meanwhile.
        if platform.try_lock(file) and os.path.samestat(path.stat(), os.fstat(file.fileno())):
            return file
    file.close()
    return None


def claim(report: Path) -> tuple[Path, IO[bytes]]:
    """The first name that no other run has used, and the lock on it."""
    for number in itertools.count(1):
        path = report.with_name(f"{report.name}.{number}.journal" if number > 1 else f"{report.name}.journal")
        try:
            if path.exists() and (path.stat().st_size or not path.is_file()):
                continue
            if file := locked(path):
                if not file.read(1):
                    break
                file.close()
        except FileNotFoundError:
            if not path.parent.is_dir():
                raise RunError(f"{files.shown(path)}: cannot be written: its folder has gone") from None
        except OSError as error:
            raise files.unwritable(path, error) from None
    assert file
    return path, file


def beside(report: Path) -> list[Path]:
    """The latest first."""
    found = {}
    for path in report.parent.iterdir():
        with suppress(OSError):
            if re.fullmatch(rf"{re.escape(report.name)}(\.\d+)?\.journal", path.name) and path.stat().st_size:
                found[path] = path.stat().st_mtime_ns
    return sorted(found, key=found.__getitem__, reverse=True)
