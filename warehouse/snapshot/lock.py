"""One writer at a time. The operating system frees the lock of a process that dies."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from runlake.core.errors import RunlakeError
from runlake.warehouse.snapshot.store import MARKER, PIN, Warehouse

_ABOUT = "This folder is a runlake warehouse. Read it freely, and let only runlake change it.\n"


class BusyError(RunlakeError):
    """Another process is writing to the warehouse."""


@contextmanager
def writing(warehouse: Warehouse, wait_seconds: float, say: Callable[[str], None]) -> Iterator[None]:
    """Make the warehouse's folder if need be, and hold its lock."""
    if "?" in str(warehouse.root):
        raise RunlakeError(f"DuckDB cannot write below {warehouse.root}: choose a path with no question mark.")
    if (warehouse.root / PIN).exists():
        raise RunlakeError(f"{warehouse.root} is a pin, which never changes.")
    warehouse.latest()  # refuses other folders and newer formats before anything is written
    warehouse.root.mkdir(parents=True, exist_ok=True)
    if not (warehouse.root / MARKER).exists():
        (warehouse.root / MARKER).write_text(_ABOUT)
    lock = FileLock(warehouse.root / "writer.lock")
    holder = warehouse.root / "writer.txt"

    def busy() -> str:
        who = ""
        with suppress(OSError):
            who = holder.read_text(encoding="utf-8")
        return f"{warehouse.root} is locked by {who or 'another process'}"

    try:
        lock.acquire(timeout=0.2)
    except Timeout:
        say(f"{busy()}. Waiting up to {wait_seconds:g} s.")
        try:
            lock.acquire(timeout=wait_seconds)
        except Timeout:
            raise BusyError(f"{busy()}. Try again when it has finished.") from None
    try:
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()}, since {time.ctime()}", encoding="utf-8")
        yield
    finally:
        with suppress(OSError):
            holder.unlink()
        lock.release()
