"""How large a file may be. Each limit lies well above real files, and docs/limits.md states them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from runlake.transforms.model.files import File

MIB = 2**20

TEXT_BYTES = 512 * MIB
"""A log or a table."""
NON_ASCII_BYTES = 256 * MIB
"""A log or table that must be decoded, which takes up to four times its size."""
JSON_BYTES = 32 * MIB
"""A JSON document, or one line of JSON Lines."""
JSON_LINES_BYTES = 16384 * MIB
YAML_BYTES = 8 * MIB
TABLE_LINE_BYTES = 16 * MIB
TABLE_COLUMNS = 20_000
TABLE_CELLS = 40_000_000
"""Lines times the columns that are read."""
TABLE_HEADERS = 10_000
"""How often a table's header may come again."""
BAD_LINES = 100_000
NESTING = 100
YAML_VALUES = 500_000
"""Values in a YAML document, with every alias written out."""
UNPACKED_BYTES = 256 * MIB
"""An array file, or all that is taken from one zip or npz archive."""
PROBLEMS_PER_FILE = 20
"""Bad lines that are listed one by one. One more problem stands for the rest."""


@dataclass
class RefusedError(Exception):
    """A file cannot be read any further."""

    code: str
    message: str
    line: int | None = None


@contextmanager
def refusals(file: File) -> Iterator[None]:
    """End the block at a refusal or a lasting I/O fault, and report it. A function that ends there returns None."""
    try:
        yield
    except RefusedError as error:
        file.report(error.code, error.message, error.line)
    except OSError as error:
        file.report_unreadable(error)


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise RefusedError("limit", f"has more than the limit of {limit:,} {what}")
