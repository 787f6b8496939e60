"""The warehouse for reinforcement-learning results: `ingest` result folders, then `connect` and ask in SQL."""

from runlake.api import connect, ingest
from runlake.warehouse.errors import RunlakeError

__all__ = ["RunlakeError", "connect", "ingest"]
