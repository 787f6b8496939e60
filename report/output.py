"""What the plot and the report need to put a file in place, and the plot's optional library."""

import importlib.util
from contextlib import suppress
from pathlib import Path

from runlake.core.errors import RunlakeError
from runlake.warehouse.snapshot.disk import replace_file


def require(package: str) -> Path:
    """Return the folder of a package of the `plot` extra, without importing it."""
    found = importlib.util.find_spec(package)
    if found is None or found.origin is None:
        raise RunlakeError(f'This needs {package}, from the plot extra. In a clone of runlake: pip install ".[plot]"')
    return Path(found.origin).parent


def file_format(path: Path, formats: tuple[str, ...]) -> str:
    ending = path.suffix.lower().removeprefix(".")
    if ending not in formats:
        raise RunlakeError(f"{path}: unknown file ending. Use one of: {', '.join('.' + name for name in formats)}")
    if path.is_dir():
        raise RunlakeError(f"{path} is a folder. Name a file.")
    return ending


def save(path: Path, content: bytes) -> None:
    """Replace a file all at once, so that a viewer or web server never gets half of one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        with suppress(OSError):
            path.with_name(f"{path.name}.new").unlink()
        raise RunlakeError(f"Cannot write {path}: {error.strerror or error}") from error
