"""One process at a time may drive a run or correct it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from aromatwin.common.errors import UserError
from aromatwin.lab.runs.record import LOCK


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=1)  # The live page takes it for an instant.
    except Timeout:
        raise UserError(f"Another process is driving the run in {folder}. Stop it first.") from None
    with lock:
        yield
