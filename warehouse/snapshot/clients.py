"""The DuckDB clients in this process. A snapshot is not removed while one has it open."""

from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    import duckdb

open_here: "WeakKeyDictionary[duckdb.DuckDBPyConnection, Path]" = WeakKeyDictionary()
"""The snapshot of each connection that this process made."""
