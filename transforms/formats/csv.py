"""The rows below a table's header. pyarrow splits them; this says which lines are no rows, and why."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

import polars as pl
import pyarrow as pa
import pyarrow.csv

from runlake.core import lockstep
from runlake.transforms.formats import limits
from runlake.transforms.formats.columns import frame_of
from runlake.transforms.formats.numbers import NULL_WORDS
from runlake.transforms.formats.table_header import Header, cells, is_number
from runlake.transforms.formats.text import LOST, report_line, report_no_line_end
from runlake.transforms.model.files import File

LINE = "\0line"
"""The column of line numbers. Clean text has no NUL, so no file has this name."""
_WHOLE_WORDS = ("true", "false", "none", "nan", "inf", "-inf")
_FEW_BYTES = 1 << 15
"""Up to here, Python has split a table before the parser of polars or pyarrow has started."""


def read_regular(
    body: bytes, header: Header, columns: dict[str, int], text: Collection[str], counts: Collection[str]
) -> pl.DataFrame | None:
    """Return the columns if each line is one whole row, with numbers where the first has them. Else return None."""
    first = cells(body[: body.find(b"\n")].partition(b"\r")[0].decode(), header.delimiter)
    # Beside semicolons, only the text of all cells tells what 5.000 is.
    if header.delimiter == ";" or not body.endswith(b"\n") or len(first) != header.width:
        return None
    if b"\0" in body or b"#" in body:
        return None
    numeric = {
        place
        for name, place in columns.items()
        if name.lower() not in text and (is_number(first[place]) or first[place] in NULL_WORDS)
    }
    only_numbers = len(numeric) == header.width and all(first) and b'"' not in body
    if only_numbers and (frame := _read_numbers(body, header.delimiter, list(columns), counts)) is not None:
        return frame
    try:
        frame = _split(body, header, columns, numeric)
    except pa.ArrowInvalid:
        return None
    # Only a full column of numbers shows that no line is empty or a second header.
    full = any(place in numeric and not frame[name].null_count() for name, place in columns.items())
    return frame if full else None


@lockstep.step
def _read_numbers(body: bytes, delimiter: str, names: list[str], counts: Collection[str]) -> pl.DataFrame | None:
    """Return the table if each line has a number in each column. Most do, and this is quicker than `_split`."""
    try:
        if len(body) > _FEW_BYTES:
            schema = {name: pl.Int64 if name in counts else pl.Float64 for name in names}
            frame = pl.read_csv(body, has_header=False, separator=delimiter, quote_char=None, schema=schema)
            return None if any(column.has_nulls() for column in frame.get_columns()) else frame.rechunk()
        # Each line end becomes a last cell. In a row of another width it would stand among the numbers, and fail.
        lines, width = body.replace(b"\r\n", b"\n").decode(), len(names) + 1
        fields = lines.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)[:-1]
        height = lines.count("\n")
        if len(fields) != width * height:
            return None
        by_column = list(chain.from_iterable(fields[at::width] for at in range(len(names))))
        values = pl.Series("", by_column, pl.String).cast(pl.Float64)
    except (ValueError, pl.exceptions.PolarsError):
        return None
    return frame_of(values.slice(at * height, height).alias(name) for at, name in enumerate(names))


def one_line_a_row(body: bytes, header: Header) -> bytes:
    """Keep a stray quote from swallowing the rows below it. NUL marks that quote, and a line end inside a field."""
    separator, inside = header.delimiter, '(?:[^"\n]++|"")*+'
    whole_row = f"(?:[^{separator}\n]*+{separator}){{{header.width - 1}}}"
    pattern = (
        f'^"?#[ {{#].*|(?<![^{separator}\n]) *+(?:'
        f'(?P<closed>"(?:[^"]++|"")*+")(?![^{separator}\n])'
        f'|(?P<stray>"{inside}(?:\n(?:\\Z|(?!{whole_row})){inside})*+\\Z|".*))'
    )

    def mend(found: re.Match[bytes]) -> bytes:
        return b"\0" if found["stray"] else found[0].lstrip(b" ").replace(b"\n", b"\0")

    return re.sub(pattern.encode(), mend, body, flags=re.MULTILINE)


@dataclass
class IrregularRows:
    """Reads a table that has empty lines, comments, bad lines, a second header or no last line end."""

    file: File
    header: Header
    columns: dict[str, int]
    """The place among the fields of each column to read."""
    by_hand: bool
    header_lines: list[int] = field(default_factory=list)
    """Where the header comes again."""
    lost: dict[int, str] = field(default_factory=dict)
    """The cause for each bad line. Empty for one that has been reported."""
    unended_line: int | None = None

    def read(self, body: bytes) -> pl.DataFrame:
        """Return the good rows as String columns, with their LINE."""
        lines = self._lines(body)
        header, columns, parts = self.header, self.columns, []
        for again in self._later_headers(lines):
            above = lines[LINE].search_sorted(again.line)
            parts.append(self._rows(lines.head(above), header, columns))
            lines, header, columns = lines.slice(above + 1), again, self._follow(again)
        parts.append(self._rows(lines, header, columns))
        for line, cause in sorted(self.lost.items()):
            if cause:
                report_line(self.file, "bad_line", cause, line)
        rows = pl.concat(parts, how="diagonal").sort(LINE)
        return rows.with_columns(pl.col(pl.String).str.replace_all("\0", "\n")) if b"\0" in body else rows

    def _lines(self, body: bytes) -> pl.DataFrame:
        """Return the lines that may be rows or headers."""
        text = pl.col("text")
        spanned = text.str.count_matches("\0", literal=True) - text.str.ends_with("\0") + 1
        lines = pl.Series("text", [body.decode()]).str.split("\n").explode().to_frame()
        lines = lines.with_columns((spanned.cum_sum() - spanned + self.header.line + 1).cast(pl.Int64).alias(LINE))
        limits.check(lines.select(text.str.len_bytes().max()).item(), limits.TABLE_LINE_BYTES, "bytes in one line")
        self.unended_line = lines[LINE][-1]
        filled = lines.filter(~text.str.contains(r'^[ \t,;"]*$|^"?#[ {#]'))
        # A doubled line end puts one empty line after each row.
        limits.check(lines.height - 2 * filled.height, limits.BAD_LINES, "empty lines")
        broken = text.str.ends_with("\0") | (text.str.strip_chars_end() == LOST)
        for content, line in filled.filter(broken).head(limits.BAD_LINES + 1).iter_rows():
            if content.endswith("\0") and line == self.unended_line:
                self.file.report_cut("a quoted field", line)
            elif not content.startswith("#"):
                self.lost[line] = "has a quote that is never closed, or text after one" if "\0" in content else ""
        limits.check(len(self.lost), limits.BAD_LINES, "bad lines")
        return filled.filter(~broken)

    def _later_headers(self, lines: pl.DataFrame) -> list[Header]:
        names = {name.lower() for name in self.header.names if name}
        fields = pl.col("text").str.to_lowercase().str.split(self.header.delimiter)
        named = fields.list.eval(pl.element().str.strip_chars(' \t"').is_in(list(names))).list.sum()
        headers = []
        for content, line in lines.filter(named >= min(2, len(names))).iter_rows():
            row = [name.lower() for name in cells(content, self.header.delimiter)]
            if 2 * len(names.intersection(row)) >= len(set(row) - {""}) > 0:
                headers.append(Header(line, self.header.delimiter, row))
                limits.check(len(headers), limits.TABLE_HEADERS, "headers")
        return headers

    def _follow(self, again: Header) -> dict[str, int]:
        """Return the columns' places under a header that comes again, perhaps in another order."""
        self.header_lines.append(again.line)
        names = [name.lower() for name in self.header.names]
        if added := sorted(set(again.names) - {"", *names}):
            message = f"a second header adds columns, which were not read: {', '.join(added)[:200]}"
            report_line(self.file, "header_changed", message, again.line, "warning")
        if again.names[: again.width] == names[: self.header.width]:
            return self.columns
        places = {name: place for place, name in enumerate(again.names)}
        return {name: places[names[place]] for name, place in self.columns.items() if names[place] in places}

    def _rows(self, lines: pl.DataFrame, header: Header, columns: dict[str, int]) -> pl.DataFrame:
        """Return the good rows among the lines below one header."""
        numbers, width = lines[LINE].to_numpy(), header.width
        invalid: list[int] = []
        padded: list[list[str | int]] = []

        def judge(row: pyarrow.csv.InvalidRow) -> str:
            line, fields = int(numbers[row.number - 1]), cells(row.text, header.delimiter)
            invalid.append(line)
            if len(fields) >= width and not any(fields[width:]):
                padded.append([*(fields[place] for place in columns.values()), line])
            elif row.text.startswith(("#", '"#')):
                pass
            elif len(fields) < width and line == self.unended_line:
                self.file.report_cut("a row", line)
            else:
                cause = "two rows may be fused" if len(fields) > width else "part of the row is missing"
                self.lost[line] = f"has {len(fields)} fields where the header has {width}: {cause}"
            return "error" if len(self.lost) > limits.BAD_LINES else "skip"

        rows = pl.DataFrame(schema={**dict.fromkeys(columns, pl.String), LINE: pl.Int64})
        if lines.is_empty():
            return rows
        body = lines["text"].str.join("\n").item().encode() + b"\n"
        try:
            split = _split(body, header, columns, (), judge)
        finally:
            limits.check(len(self.lost), limits.BAD_LINES, "bad lines")
        split = pl.DataFrame([*split.get_columns(), lines[LINE].filter(~lines[LINE].is_in(invalid))])
        if numbers[-1] == self.unended_line and self.unended_line not in invalid and self._is_cut(lines):
            for name in (name for name, place in columns.items() if place == width - 1):
                split[-1, name] = None
        return pl.concat([split, pl.DataFrame(padded, rows.schema, orient="row")])

    def _is_cut(self, lines: pl.DataFrame) -> bool:
        """Report a last row that has all its fields and no line end. Return whether to leave its last value out."""
        last, line = lines.row(-1)
        if last.endswith('"') or last.rpartition(self.header.delimiter)[2].strip().lower() in _WHOLE_WORDS:
            return False
        if self.by_hand:
            report_no_line_end(self.file, line)
        else:
            message = "has no line end, so its last value may be cut short; it was left out"
            self.file.report("cut_off", message, line, "warning")
        return not self.by_hand


def _split(
    body: bytes,
    header: Header,
    columns: dict[str, int],
    numeric: Collection[int],
    on_invalid: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> pl.DataFrame:
    """Return Float64 for the places in `numeric`, and String for the others."""
    block_size = limits.TABLE_LINE_BYTES + 2 if on_invalid else limits.MIB
    reading, converting = _options(tuple(columns.items()), header.width, frozenset(numeric), block_size)
    parsing = pyarrow.csv.ParseOptions(
        delimiter=header.delimiter,
        quote_char='"' if b'"' in body else False,  # watching for quotes takes a quarter of the time
        ignore_empty_lines=False,
        invalid_row_handler=on_invalid,
    )
    # Not `read_csv`, which starts two threads in each call: that costs more than reading a small table.
    table = pyarrow.csv.open_csv(pa.BufferReader(body), reading, parsing, converting).read_all()
    # As one column of structs, since polars takes each column by itself at three times the cost.
    return pl.Series(table).struct.unnest() if columns else pl.DataFrame()


@lru_cache(maxsize=8)  # the tables of a sweep have the same columns
def _options(
    columns: tuple[tuple[str, int], ...], width: int, numeric: frozenset[int], block_size: int
) -> tuple[pyarrow.csv.ReadOptions, pyarrow.csv.ConvertOptions]:
    names = {place: name for name, place in columns}
    all_names = [names.get(place, f"{LINE}{place}") for place in range(width)]
    types = {name: pa.float64() if place in numeric else pa.string() for name, place in columns}
    return (
        pyarrow.csv.ReadOptions(column_names=all_names, use_threads=False, block_size=block_size),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=NULL_WORDS),
    )
