"""The numbers that were logged, by key. A row is one call of `wandb.log`, or all calls at one step."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.wire import Messages, Numbers

KEY, NESTED_KEY, VALUE = 1, 2, 16
"""The fields of an item. The value is JSON."""
_BOOLEANS = {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
_MEDIA_MARK = "._type"


class KeyPoints(NamedTuple):
    rows: Numbers
    values: NDArray[np.float64]


class History:
    def __init__(self) -> None:
        self.row_count = 0
        self._parts: dict[str, list[KeyPoints]] = {}
        self._media: set[str] = set()
        """The keys of pictures, tables and histograms, with a dot. Their width or size is no metric."""

    def add_records(self, rows: Messages) -> None:
        """Add the history messages of a binary log. Raises ValueError for what is not laid out as they are."""
        items = rows[1]
        values = items[VALUE]
        if not np.array_equal(values.end, items.end):
            raise ValueError("an item does not end with its value as JSON")
        # All that stands before an item's value is its key, which is decoded once for all items that have it.
        value_heads = items.fields.head[items.fields.number == VALUE]
        encoded = Messages(items.data, items.start, value_heads, items.parent).column().dictionary_encode()
        keys = [".".join(parts) for parts in keys_of(Messages.of(encoded.dictionary.to_pylist()))]
        self._media |= {key.removesuffix("_type") for key in keys if key.endswith(_MEDIA_MARK)}
        codes, places = encoded.indices.to_numpy(), items.parent + self.row_count
        self.row_count += len(rows)

        texts = pl.Series(values.column().cast("large_string"))
        numbers = texts.cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            # Some SDKs write NaN as text, and some scripts any number.
            numbers = texts.replace(_BOOLEANS).str.strip_chars('"').cast(pl.Float64, strict=False)
            # Older SDKs keep a dictionary in one item.
            nested = (texts.str.starts_with("{") & ~texts.str.contains(r'^\{"_type"')).arg_true()
            self._add_values((places[at], keys[codes[at]], json.loads(texts[at])) for at in nested)
            known = numbers.is_not_null().to_numpy()
            codes, places, numbers = codes[known], places[known], numbers.drop_nulls()
        order = np.argsort(codes.astype(np.min_scalar_type(len(keys))), kind="stable")
        edges = np.cumsum(np.bincount(codes, minlength=len(keys)))
        for key, chosen in zip(keys, np.split(order, edges), strict=False):
            if len(chosen):
                self._parts.setdefault(key, []).append(KeyPoints(places[chosen], numbers.to_numpy()[chosen]))

    def add_objects(self, rows: Iterable[dict[str, Any]]) -> None:
        """Add the lines of a log from before the binary format."""

        def values() -> Iterator[tuple[int, str, Any]]:
            for row in rows:
                yield from ((self.row_count, key, value) for key, value in row.items())
                self.row_count += 1

        self._add_values(values())

    def points(self) -> dict[str, KeyPoints]:
        """Return each key's points in the order in which they were logged. Nested keys are joined by dots."""
        found, media = {}, tuple(self._media)
        for key in sorted(self._parts):
            if key and not key.startswith(media):
                rows, values = map(np.concatenate, zip(*self._parts[key], strict=True))
                order = np.argsort(rows, kind="stable")
                found[key] = KeyPoints(rows[order], values[order])
        return found

    def _add_values(self, values: Iterable[tuple[int, str, Any]]) -> None:
        found: dict[str, tuple[list[int], list[float]]] = {}
        for row, outer, value in values:
            for key, number in _numbers_in(outer, value):
                rows, numbers = found.setdefault(key, ([], []))
                rows.append(row)
                numbers.append(number)
        for key, (rows, numbers) in found.items():
            self._parts.setdefault(key, []).append(KeyPoints(np.array(rows), np.array(numbers)))


def keys_of(items: Messages) -> list[list[str]]:
    """Return each item's key, as its parts if it is nested."""
    keys: list[list[str]] = [[] for _ in range(len(items))]
    for parts in (items[KEY], items[NESTED_KEY]):
        for item, part in zip(parts.parent, parts.texts(), strict=True):
            keys[item].append(part)
    return keys


def _numbers_in(key: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, bool | float):
        yield key, float(value)
    elif isinstance(value, int | str) and _NUMBER.fullmatch(str(value)):
        yield key, float(str(value))  # so that one of 400 digits is infinite, and no error
    elif isinstance(value, dict) and "_type" not in value:
        for name, inner in value.items():
            yield from _numbers_in(f"{key}.{name}", inner)
