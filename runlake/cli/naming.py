"""Runs as users name them on the command line."""

from pathlib import Path

from runlake.warehouse.catalog import literal

_LOCATION = "rtrim(source, '/') || case when path = '.' then '' else '/' || path end"


def at_path(name: str) -> str:
    """Return a condition on `runs`: the run's folder or file is this path from the working directory."""
    return f"{_LOCATION} = {literal(Path(name).resolve().as_posix())}"


def below_path(name: str) -> str:
    return f"starts_with({_LOCATION}, {literal(Path(name).resolve().as_posix().rstrip('/') + '/')})"
