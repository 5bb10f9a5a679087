"""Writes files atomically, so that a full disk or a killed process leaves no partial file."""

import os
import time
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Readers see the old file or the new one."""
    temporary = path.parent / f".ukgen-{os.urandom(8).hex()}.tmp"
    try:
        with os.fdopen(
            os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb"
        ) as file:
            file.write(data)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def remove_abandoned_files(directory: Path) -> None:
    """Removes the temporary files that killed processes left."""
    for path in directory.rglob(f".ukgen-{'?' * 16}.tmp"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - 60:
                path.unlink()
