"""The scalars in metrics.json or info.json. PyMARL writes each point to both, and old forks only to the second."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import polars as pl

from runlake.transforms.kit.settings import read_settings, whole_numbers
from runlake.transforms.model.files import File, Folder


def read_points(folder: Folder) -> dict[str, pl.DataFrame]:
    """Return each tag's step and value, and logged_at if it is in metrics.json."""
    points: dict[str, pl.DataFrame] = {}
    for name, lists_in in (("metrics.json", _in_metrics), ("info.json", _in_info)):
        if (file := folder.file(name)) and not points:
            for tag, steps, values, times in lists_in(read_settings(file)):
                points[tag] = _frame(file, tag, steps, values, times)
    return points


def utc_seconds(text: Any) -> float | None:
    """Sacred's times are in UTC, and do not say so."""
    with suppress(TypeError, ValueError):
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None


def _in_metrics(document: dict[Any, Any]) -> Iterator[tuple[str, Any, Any, Any]]:
    for tag, lists in document.items():
        parts = lists if isinstance(lists, dict) else {}
        yield tag, parts.get("steps"), parts.get("values"), parts.get("timestamps")


def _in_info(document: dict[Any, Any]) -> Iterator[tuple[str, Any, Any, Any]]:
    return ((tag, document[f"{tag}_T"], values, None) for tag, values in document.items() if f"{tag}_T" in document)


def _frame(file: File, tag: str, steps: Any, values: Any, times: Any) -> pl.DataFrame:
    # A heartbeat can save info.json between a point's step and its value.
    if not (isinstance(steps, list) and isinstance(values, list) and len(steps) - len(values) in (0, 1)):
        file.report("malformed", f"does not have one step for each value of {tag!r}, which was left out")
        return pl.DataFrame()
    columns = {"step": whole_numbers(_numbers(steps[: len(values)])), "value": _numbers(values)}
    if isinstance(times, list) and len(times) == len(values):
        moments = pl.Series(times, dtype=pl.String, strict=False).str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False)
        columns["logged_at"] = moments.dt.epoch("us") / 1e6
    frame = pl.DataFrame(columns).drop_nulls(["step", "value"])
    if lost := len(values) - frame.height:
        message = f"{lost:,} of the points of {tag!r} are no plain numbers, and were left out; nothing is unpickled"
        file.report("bad_value", message, severity="warning" if "return" in tag else "info")
    return frame


def _numbers(values: list[Any]) -> pl.Series:
    """NumPy's numbers are saved as objects with a `value`. Any other object, such as a tensor, is NULL."""
    plain = (value.get("value") if isinstance(value, dict) else value for value in values)
    return pl.Series(
        [value if isinstance(value, int | float | str) else None for value in plain], dtype=pl.Float64, strict=False
    )
