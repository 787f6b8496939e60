"""The DuckDB side of a snapshot: views on its Parquet files, the views and macros of `sql/`, and connections."""

from runlake.warehouse.catalog.connections import Connection, connect, is_up_to_date, open_memory
from runlake.warehouse.catalog.quoting import identifier, literal

__all__ = ["Connection", "connect", "identifier", "is_up_to_date", "literal", "open_memory"]
