"""Answers from whichever snapshot is the latest, each worked out once."""

import threading
from collections.abc import Callable
from functools import partial

import duckdb
import msgspec
from cachetools import LRUCache, cached

from runlake.core.errors import RunlakeError
from runlake.report.page.listing import last_ingest
from runlake.report.page.questions import read_question
from runlake.warehouse import catalog
from runlake.warehouse.snapshot.store import POINTER, Snapshot, Warehouse

_CACHE_BYTES = 100_000_000


class OpenSnapshot:
    """Nothing that it holds may refer back to it. Its database would stay open until Python collects cycles."""

    def __init__(self, snapshot: Snapshot) -> None:
        connection = catalog.connect(snapshot)
        self.id = snapshot.id
        self.ingested = last_ingest(connection)
        cache: LRUCache[tuple[object, ...], bytes] = LRUCache(_CACHE_BYTES, getsizeof=len)
        remembered = cached(cache, condition=threading.Condition())
        self.answer: Callable[[bytes], bytes] = remembered(partial(_work_out, connection))


def _work_out(connection: catalog.Connection, text: bytes) -> bytes:
    question = read_question(text)
    try:
        with connection.cursor() as cursor:
            return msgspec.json.encode(question.answer(cursor))
    except duckdb.Error as error:
        raise RunlakeError(str(error).removeprefix("Invalid Input Error: ")) from error


class LatestSnapshot:
    """It follows the pointer, so it also sees what a schedule, or a command such as `tag`, has published."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._lock = threading.Lock()
        self._pointer: bytes | None = None
        self._open: OpenSnapshot | None = None

    def get(self) -> OpenSnapshot | None:
        """Return None before the first ingest has ended. An older one closes once no request uses it."""
        with self._lock:
            try:
                pointer = (self._warehouse.root / POINTER).read_bytes()
            except FileNotFoundError:
                return self._open
            if pointer != self._pointer:
                self._open, self._pointer = OpenSnapshot(self._warehouse.current()), pointer
            return self._open
