"""Columns of text as numbers, however a spreadsheet, a locale or Python's repr wrote them. Nothing is guessed."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import polars as pl

NULL_WORDS = ["", "None", "none", "null", "NULL", "NA", "N/A", "n/a"]

_WRAPPED = r"^(?:(?:np\.(?:float|int)\d+|tensor|array)\(\[?([^\s,()\[\]]+)\]?(?:, \w+=[^()]*)?\)|\[ *([^\s,\]]+) *\])$"
_SPACED = r"^[-+]?\d{1,3}(?:[\u00a0\u202f\u2009'\u2019]\d{3})+(?:[.,]\d+)?$"
_COMMA_DECIMAL = r"^[-+]?\d*,\d+(?:[eE][-+]?\d+)?$"
_POINT_DECIMAL = r"^[-+]?\d*\.\d+(?:[eE][-+]?\d+)?$"
_COMMA_GROUPED = r"^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$"
_POINT_GROUPED = r"^[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?$"
_ONE_POINT_GROUP = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_ROUND_THOUSANDS = r"^[-+]?[1-9]\d{0,2},0\d\d$"
_ANY_LOCALE = f"{_COMMA_GROUPED}|{_POINT_GROUPED}|{_COMMA_DECIMAL}"
_NOT_PYTHON = rf"{_COMMA_DECIMAL}|^[-+]?[1-9]\d{{0,2}}(?:[.,]\d{{3}})+[.,]\d+$"
_ACCOUNTED = re.compile(r"\(\d+[.,]\d+\)|\d+[.,]\d+-")
_ALMOST_NUMBER = rf"{_NOT_PYTHON}|{_WRAPPED}|{_SPACED}|\u2212"


class Parsed(NamedTuple):
    text: pl.Series
    """The cells without their spaces, NULL where they say that there is no value."""
    numbers: pl.Series
    """NULL where the cell is."""
    ambiguous: int = 0
    """How many cells are numbers that could be read in two ways. They are NULL too."""

    @property
    def failed(self) -> int:
        return self.numbers.null_count() - self.text.null_count()

    @property
    def is_numeric(self) -> bool:
        """Whether at least half of the cells that hold anything hold a number, or one is an accountant's (1.5)."""
        mostly = 2 * (self.failed - self.ambiguous) <= len(self.text) - self.text.null_count()
        return mostly or _ACCOUNTED.fullmatch(str(self.text.min())) is not None


class _Marks(NamedTuple):
    """What the numbers that can be read in only one way show of the way they were written."""

    decimal_comma: bool
    decimal_point: bool
    comma_groups: bool
    point_groups: bool


def trimmed(column: pl.Series) -> pl.Series:
    """Return cells without the spaces around them, and NULL for the words that mean it."""
    cell = pl.first().str.strip_chars()
    return column.to_frame().select(pl.when(~cell.is_in(NULL_WORDS)).then(cell)).to_series()


def parse(columns: list[pl.Series], semicolons: bool = False) -> dict[str, Parsed]:
    """Read String columns as numbers. Cells such as 1,234 are settled by others in the table, or else refused.

    `semicolons` says that the table has the delimiter of the locales in which 5.000 is five thousand.
    """
    parsed = {column.name: Parsed(column, column.cast(pl.Float64, strict=False)) for column in columns}
    texts = {column.name: column for column in columns}
    for column in _for_all(trimmed, [column.text for column in parsed.values() if column.failed]):
        texts[column.name] = column
        parsed[column.name] = Parsed(column, column.cast(pl.Float64, strict=False))
    rough = [column.text for column in parsed.values() if column.failed]
    doubtful = semicolons and _any_cell(texts.values(), _POINT_GROUPED)
    if not (doubtful or _any_cell(rough, _ALMOST_NUMBER)):
        return parsed
    for column in _for_all(_plainer, rough):
        texts[column.name] = column
        parsed[column.name] = Parsed(parsed[column.name].text, column.cast(pl.Float64, strict=False))
    if not (doubtful or _any_cell([texts[column.name] for column in rough], _NOT_PYTHON)):
        return parsed
    marks = {name: _marks(text) for name, text in texts.items()}
    overall = _Marks(*map(any, zip(*marks.values(), strict=True)))
    doubt_points = False
    if overall.decimal_point:
        # 128,128 may be a list, but 10,000 is none.
        if not overall.decimal_comma and _any_cell(texts.values(), _ROUND_THOUSANDS):
            overall = overall._replace(comma_groups=True)
    elif not overall.point_groups:
        commas = [text for name, text in texts.items() if marks[name].decimal_comma]
        others = [text for name, text in texts.items() if not marks[name].decimal_comma]
        if semicolons and commas and _any_cell(others, _ONE_POINT_GROUP):
            overall = overall._replace(point_groups=True)
        else:
            # One value such as 64,64 may be a list, and is no reason to doubt a column of 1.234.
            doubt_points = semicolons or any(text.n_unique() > 1 for text in commas)
    return {
        name: _localised(parsed[name].text, text, marks[name], overall, doubt_points) for name, text in texts.items()
    }


def is_ambiguous(cell: str) -> bool:
    """Whether a cell that was not read as a number is one in some locale."""
    return re.search(_ANY_LOCALE, cell) is not None


def _any_cell(columns: Collection[pl.Series], pattern: str) -> bool:
    return bool(columns) and pl.concat([column.alias("") for column in columns]).str.contains(pattern).any()


def _for_all(change: Callable[[pl.Series], pl.Series], columns: list[pl.Series]) -> list[pl.Series]:
    """Change columns end to end in one call, since a call costs as much as thousands of cells."""
    if not columns:
        return []
    changed, height = change(pl.concat([column.alias("") for column in columns], rechunk=False)), len(columns[0])
    return [changed.slice(at * height, height).alias(column.name) for at, column in enumerate(columns)]


def _plainer(text: pl.Series) -> pl.Series:
    """Undo a typographic minus, spaces between thousands, and wrappers such as np.float64(1.5) or [1.5]."""
    cell = pl.first()
    text = text.str.replace("\u2212", "-", literal=True).str.replace(_WRAPPED, "${1}${2}")
    spaceless = pl.when(cell.str.contains(_SPACED)).then(cell.str.replace_all(r"[^-+.,\d]", "")).otherwise(cell)
    return text.to_frame().select(spaceless).to_series()


def _marks(text: pl.Series) -> _Marks:
    has = pl.first().str.contains
    comma, point = has(_COMMA_DECIMAL), has(_POINT_DECIMAL)
    comma_groups, point_groups = has(_COMMA_GROUPED), has(_POINT_GROUPED)
    found = text.to_frame().select(
        decimal_comma=((comma & ~comma_groups) | (point_groups & has(","))).any(),
        decimal_point=((point & ~point_groups) | (comma_groups & has(r"\."))).any(),
        comma_groups=(comma_groups & ~comma).any(),
        # 4.204.644 alone shows nothing: a spreadsheet that expects decimal commas makes it of 4.204644.
        point_groups=(point_groups & has(",")).any(),
    )
    return _Marks(*found.row(0))


def _localised(original: pl.Series, text: pl.Series, own: _Marks, overall: _Marks, doubt_points: bool) -> Parsed:
    speaks = own.decimal_comma or own.decimal_point or not (overall.point_groups or text.str.contains(",").any())
    marks = own if speaks else overall
    cell = pl.first()
    has = cell.str.contains
    if marks.decimal_comma and not marks.decimal_point:
        grouped = cell.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        plain = (
            pl.when(has(_POINT_GROUPED))
            .then(grouped if overall.point_groups else None)
            .otherwise(cell.str.replace(",", ".", literal=True))
        )
    elif overall.comma_groups and not marks.decimal_comma:
        plain = pl.when(has(_COMMA_GROUPED)).then(cell.str.replace_all(",", "", literal=True)).otherwise(cell)
    else:
        plain = pl.when(~has(_COMMA_GROUPED)).then(cell.str.replace(",", ".", literal=True))
        # Where both marks are in use, 1.234 may be either.
        plain = pl.when(~has(_POINT_GROUPED)).then(plain) if marks.decimal_comma else plain
    if doubt_points:
        plain = pl.when(~has(_ONE_POINT_GROUP)).then(plain)
    numbers = text.to_frame().select(plain.cast(pl.Float64, strict=False).alias(text.name)).to_series()
    unsettled = numbers.is_null() & text.str.contains(_ANY_LOCALE)
    return Parsed(original, numbers, int(unsettled.sum()))
