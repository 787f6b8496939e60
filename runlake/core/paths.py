"""Locations as text: absolute paths with forward slashes, or URLs."""

from collections.abc import Iterator, Set


def relative(location: str, source: str) -> str:
    """Return `location` from `source`. A file beside a source can belong to a run inside it."""
    prefix = f"{source.rstrip('/')}/"
    if location == source:
        return "."
    if location.startswith(prefix):
        return location[len(prefix) :]
    above = source.rpartition("/")[0]
    return f"../{relative(location, above)}" if above else location


def joined(source: str, path: str) -> str:
    """Return the location that `relative` made this path of."""
    while path.startswith("../"):
        source, path = source.rpartition("/")[0], path.removeprefix("../")
    return source if path == "." else f"{source.rstrip('/')}/{path}"


def within(location: str, folder: str) -> bool:
    return location == folder or location.startswith(f"{folder.rstrip('/')}/")


def upwards(location: str) -> Iterator[str]:
    """Yield a location, and then each folder above it."""
    while location:
        yield location
        location = location.rpartition("/")[0]
    yield "/"


def within_any(location: str, folders: Set[str]) -> bool:
    """Costs the same however many folders there are: a shell pattern can name thousands."""
    return bool(folders) and not folders.isdisjoint(upwards(location))
