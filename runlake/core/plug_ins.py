"""The readers that other packages provide. Finding them loads none."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points


@cache
def installed() -> list[EntryPoint]:
    """Return their entry points, by name."""
    return sorted(entry_points(group="runlake.readers"), key=lambda entry: entry.name)
