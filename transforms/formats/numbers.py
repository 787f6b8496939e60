"""Columns of text as numbers, however a spreadsheet or Python's repr wrote them. Nothing is guessed."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

NULL_WORDS = ["", "None", "none", "null", "NULL", "NA", "N/A", "n/a"]

_WRAPPED = r"^(?:(?:np\.(?:float|int)\d+|tensor|array)\(\[?([^\s,()\[\]]+)\]?(?:, \w+=[^()]*)?\)|\[ *([^\s,\]]+) *\])$"
_SPACED = r"^[-+]?\d{1,3}(?:[\u00a0\u202f\u2009'\u2019]\d{3})+(?:[.,]\d+)?$"
_COMMA_DECIMAL = r"^[-+]?\d*,\d+(?:[eE][-+]?\d+)?$"
_POINT_DECIMAL = r"^[-+]?\d*\.\d+(?:[eE][-+]?\d+)?$"
_COMMA_GROUPED = r"^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$"
_POINT_GROUPED = r"^[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?$"
_MARKED = f"{_COMMA_GROUPED}|{_POINT_GROUPED}|{_COMMA_DECIMAL}"
_ACCOUNTED = re.compile(r"\(\d+[.,]\d+\)|\d+[.,]\d+-")


class Parsed(NamedTuple):
    text: pl.Series
    """The cells without their spaces, NULL where they say that there is no value."""
    numbers: pl.Series
    """NULL where the cell is, and where it holds text or a number that can be read in two ways."""

    @property
    def failed(self) -> int:
        return self.numbers.null_count() - self.text.null_count()

    @property
    def is_numeric(self) -> bool:
        """Whether at least half of the cells that hold anything hold a number, or one is an accountant's (1.5)."""
        words = self.failed and self.failed - (self.numbers.is_null() & self.text.str.contains(_MARKED)).sum()
        mostly = 2 * words <= len(self.text) - self.text.null_count()
        return mostly or _ACCOUNTED.fullmatch(str(self.text.min())) is not None


def trimmed(column: pl.Series) -> pl.Series:
    """Return cells without the spaces around them, and NULL for the words that mean it."""
    cell = pl.first().str.strip_chars()
    return column.to_frame().select(pl.when(~cell.is_in(NULL_WORDS)).then(cell)).to_series()


def parse(columns: list[pl.Series], semicolons: bool = False) -> dict[str, Parsed]:
    """Read a table's String columns as numbers. With `semicolons` between them, 5.000 may be five thousand."""
    parsed = {column.name: Parsed(column, column.cast(pl.Float64, strict=False)) for column in columns}
    if not columns or not (semicolons or any(column.failed for column in parsed.values())):
        return parsed
    # All columns go end to end, since a call costs as much as thousands of cells.
    height = len(columns[0])
    text = trimmed(pl.concat([column.alias("cell") for column in columns]))
    plain = _unwrapped(text)
    if semicolons or plain.str.contains(",", literal=True).any():
        plain = _with_decimal_point(plain, height, semicolons)
    numbers = plain.cast(pl.Float64, strict=False)
    return {
        name: Parsed(text.slice(at * height, height).alias(name), numbers.slice(at * height, height).alias(name))
        for at, name in enumerate(parsed)
    }


def if_all_whole(column: pl.Series) -> pl.Series | None:
    """Return a column of floats as Int64, unless it has a fraction, NaN or NULL. numpy does so faster than polars."""
    values = column.to_numpy()
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    # Some processors turn 2**63 into the highest integer, which as a float is equal to it.
    is_exact = (integers == values).all() and integers.max(initial=0) < 2**63 - 1
    return pl.Series(column.name, integers) if is_exact else None


def is_ambiguous(cell: str) -> bool:
    """Whether a cell that was not read as a number is one in some locale."""
    return re.search(_MARKED, cell) is not None


def _unwrapped(text: pl.Series) -> pl.Series:
    """Undo a typographic minus, spaces between thousands, and wrappers such as np.float64(1.5) or [1.5]."""
    if not text.str.contains(f"{_WRAPPED}|{_SPACED}|\u2212").any():
        return text
    cell = pl.first()
    text = text.str.replace("\u2212", "-", literal=True).str.replace(_WRAPPED, "${1}${2}")
    spaceless = pl.when(cell.str.contains(_SPACED)).then(cell.str.replace_all(r"[^-+.,\d]", "")).otherwise(cell)
    return text.to_frame().select(spaceless).to_series()


def _with_decimal_point(cells: pl.Series, height: int, semicolons: bool) -> pl.Series:
    """Find the table's decimal mark, and rewrite its numbers as Python does. 1,234 needs that mark, or is NULL."""
    cell = pl.first()
    has = cell.str.contains
    comma_groups, point_groups = has(_COMMA_GROUPED), has(_POINT_GROUPED)
    with_comma = (has(_COMMA_DECIMAL) & ~comma_groups) | (point_groups & has(","))
    with_point = (has(_POINT_DECIMAL) & ~point_groups) | (comma_groups & has(r"\."))
    column = pl.int_range(pl.len()) // max(height, 1)
    only_commas, commas_in_column = with_comma.any() & ~with_point.any(), with_comma.any().over(column)
    decimal_comma = only_commas | only_commas.over(column)

    # 128,128 may be a list, but 10,000 is none.
    commas_group = (comma_groups & (has(r",.*[.,]") | (has(",0") & with_point.any()))).any() & ~with_comma.any()
    # 4.204.644 alone shows nothing: a spreadsheet that expects decimal commas makes it of 4.204644.
    whole_thousands = point_groups & ~has(r"\..*\.") & ~commas_in_column & only_commas & semicolons
    points_group = ((point_groups & has(",")) | whole_thousands).any()
    # One value such as 64,64 may be a list too, and is no reason to doubt a column of 1.234.
    commas_vary = (with_comma & (cell.n_unique().over(column) > 1)).any()
    points_in_doubt = commas_in_column | (~with_point.any() & (points_group | commas_vary | semicolons))
    # Where both marks are in use, a column that has only values such as 1.234 may mean either.
    mixed = with_point.any() & ~with_point.any().over(column) & (points_group | commas_vary) & ~commas_in_column
    rewritten = (
        pl.when(comma_groups & ~decimal_comma)
        .then(pl.when(commas_group | has(r"\.")).then(cell.str.replace_all(",", "")))
        .when(point_groups & mixed & ~has(","))
        .then(None)
        .when(point_groups & (points_in_doubt | has(",")))
        .then(pl.when(points_group).then(cell.str.replace_all(r"\.", "").str.replace(",", ".")))
        .otherwise(cell.str.replace(",", "."))
    )
    return cells.to_frame().select(rewritten).to_series()
