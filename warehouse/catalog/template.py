"""A catalog file with the definitions that all snapshots share. DuckDB is slow to make them, so it is built once.

A process keeps the template in memory. For later processes it is cached in the warehouse, and beside this module's
bytecode, where a new warehouse finds it. It holds nothing of the user's, and no client ever opens it.
"""

import gzip
import hashlib
import importlib.util
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from runlake.warehouse.catalog import definitions
from runlake.warehouse.catalog.connections import Connection, scratch
from runlake.warehouse.catalog.quoting import literal

CACHE = "catalog.cache"
_BESIDE_BYTECODE = Path(importlib.util.cache_from_source(__file__)).with_name(CACHE)

_in_memory: dict[bytes, bytes] = {}


def load(warehouse: Path) -> None:
    """Start DuckDB and get the template into memory, ahead of `open_copy`."""
    with scratch() as connection:
        _template(connection, warehouse)


@contextmanager
def open_copy(path: Path, warehouse: Path | None = None) -> Iterator[Connection]:
    """Copy the template to `path`, and lend a connection that changes the copy."""
    with scratch() as connection:
        path.write_bytes(_template(connection, warehouse))
        with _attached(connection, path):
            yield connection


@contextmanager
def _attached(connection: Connection, path: Path) -> Iterator[None]:
    # The oldest storage version, so that the DuckDB inside a BI tool opens the file too.
    connection.execute(f"attach {literal(str(path))} as runlake (storage_version 'v1.0.0'); use runlake")
    yield
    connection.execute("checkpoint runlake; use memory; detach runlake")


def _template(connection: Connection, warehouse: Path | None) -> bytes:
    script = definitions.common()
    key = hashlib.sha256(f"{duckdb.__version__} {script}".encode()).digest()
    template = _in_memory.get(key) or _load(_BESIDE_BYTECODE, key)
    in_warehouse = _load(warehouse / CACHE, key) if warehouse else None
    template = template or in_warehouse
    if not template:
        template = _build(connection, script)
        if not sys.dont_write_bytecode:
            _save(_BESIDE_BYTECODE, key, template)
    if warehouse and not in_warehouse:
        _save(warehouse / CACHE, key, template)
    _in_memory[key] = template
    return template


def _build(connection: Connection, script: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="runlake-") as folder:
        path = Path(folder, "template.duckdb")
        with _attached(connection, path):
            connection.execute(definitions.script("begin", script, "commit"))
        return path.read_bytes()


def _load(cache: Path, key: bytes) -> bytes | None:
    """Return the cached template if it has this key. gzip's checksum refuses a file that is damaged or half written."""
    try:
        content = gzip.decompress(cache.read_bytes())
    except (OSError, EOFError, zlib.error):
        return None
    return content.removeprefix(key) if content.startswith(key) else None


def _save(cache: Path, key: bytes, template: bytes) -> None:
    with suppress(OSError):
        cache.write_bytes(gzip.compress(key + template, compresslevel=1))
