"""A sheet as LaTeX that needs only the booktabs package."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from runlake.core.escaping import printable
from runlake.report.comparison.results import Standing
from runlake.report.comparison.sheet import Entry, Sheet, stacked

_ARTICLE_INCHES = 4.75
_DIGITS_PER_INCH = 16
"""In small type. All widths here are counted in digits."""
_MOST_ROWS = 36
_HEADING_WIDTH = 14
_LABEL_WIDTH = 36

_MARKS: dict[Standing | None, str] = {"best": r"\textbf{%s}", "tied": r"\underline{%s}", "untested": r"\textit{%s}"}
_MARK_NAMES = {"best": "Bold", "tied": "Underlined", "untested": "Italic"}

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma sigma tau upsilon"
_SPECIAL = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{chr(0x3B1 + n): f"$\\{name}$" for n, name in enumerate(f"{_GREEK} phi chi psi omega".split()) if name != "-"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # or a command before them could take them for its own
    **{sign: f"{sign}{{}}" for sign in "-'"},  # or two would join as a dash or a quotation mark
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "±": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{EN DASH}": "--{}",
    "\N{EM DASH}": "---{}",
    "…": r"\dots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def escape_latex(text: str) -> str:
    """Return ASCII that any engine compiles."""
    return "".join(_command(character) or character for character in _legible(text))


def _legible(text: str) -> str:
    """A character that the standard fonts lack is shown by its code point."""
    characters = unicodedata.normalize("NFC", printable(text))
    return "".join(sign if sign.isascii() or _command(sign) else f"(U+{ord(sign):04X})" for sign in characters)


def _command(character: str) -> str | None:
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return _SPECIAL.get(character)


def latex_lines(sheet: Sheet, inches: float | None = None) -> Iterator[str]:
    """What is too wide even when stacked, or too long for a page, is split into several tabulars.

    `inches` is the width of the text, by default that of the article class. The caller adds a float, if wanted.
    """
    room = (inches or _ARTICLE_INCHES) * _DIGITS_PER_INCH
    if len(_column_groups(stacked(sheet), room)) < len(_column_groups(sheet, room)):
        sheet = stacked(sheet)
    yield r"% Made by runlake compare. It needs \usepackage{booktabs}."
    yield r"\begingroup\small\setlength{\tabcolsep}{4pt}\setlength{\parindent}{0pt}\centering"
    for columns in _column_groups(sheet, room):
        for sections in _pages(sheet):
            yield from _tabular(sheet, columns, sections)
    yield r"\footnotesize\raggedright"
    yield from map(escape_latex, sheet.sentences)
    for standing, meaning in sheet.marks.items():
        yield f"{_MARKS[standing] % _MARK_NAMES[standing]}: {escape_latex(meaning)}"
    for letter, caveat in sheet.footnotes.items():
        yield f"\\textsuperscript{{{letter}}}{escape_latex(caveat)}"
    yield r"\par\endgroup"


def _column_groups(sheet: Sheet, room: float) -> list[list[int]]:
    rows = [row for section in sheet.sections for row in section]
    widths = [
        2 + max(_width([heading], _HEADING_WIDTH), _width([row[index] for row in rows], _LABEL_WIDTH))
        for index, heading in enumerate(sheet.headings)
    ]
    labels = list(range(sheet.label_count))
    groups = [[*labels, sheet.label_count]]
    for index in range(sheet.label_count + 1, len(widths)):
        if sum(widths[column] for column in groups[-1]) + widths[index] > room:
            groups.append(labels.copy())
        groups[-1].append(index)
    return groups


def _lines(entry: Entry, width: int) -> list[str]:
    """A long name takes several lines. It breaks between words, unless one is wider than any column may be."""
    text = _legible(entry.text)
    longest = max(map(len, text.split()), default=0)
    return textwrap.wrap(text, min(max(width, longest), _LABEL_WIDTH), break_on_hyphens=False) or [""]


def _width(entries: Sequence[Entry], width: int) -> float:
    """The texts of a column end at one place, and what follows them begins there. A lone detail spans both."""
    texts = max(len(line) for entry in entries for line in _lines(entry, width))
    after = max((len(entry.detail) + len(entry.letters) for entry in entries if entry.text), default=0)
    return max(1.1 * texts + 0.85 * after, *(0.85 * len(entry.detail) for entry in entries))


def _pages(sheet: Sheet) -> list[list[list[list[Entry]]]]:
    pages: list[list[list[list[Entry]]]] = [[]]
    height = 0
    for section in sheet.sections:
        pages[-1].append([])
        for row in section:
            if height >= _MOST_ROWS and row[0].text:  # a row with no label belongs to the one above
                pages.append([[]])
                height = 0
            pages[-1][-1].append(row)
            height += max(len(_lines(entry, _LABEL_WIDTH)) for entry in row)
    return [[section for section in page if section] for page in pages]


def _tabular(sheet: Sheet, columns: Sequence[int], sections: Sequence[Sequence[Sequence[Entry]]]) -> Iterator[str]:
    """Where intervals stand beside their means, each has a column of its own, so that the means line up."""
    count, numbers = sheet.label_count, columns[sheet.label_count :]
    is_paired = any(entry.text and entry.detail for section in sheet.sections for row in section for entry in row)
    headings = [_name(sheet.headings[index], _HEADING_WIDTH, "b") for index in columns]
    yield f"\\begin{{tabular}}{{{'l' * count}{('r@{}l' if is_paired else 'c') * len(numbers)}}}"
    yield r"\toprule"
    yield " & ".join([*headings[:count], *(_across(text, is_paired) for text in headings[count:])]) + r" \\"
    for section in sections:
        yield r"\midrule"
        for row in section:
            labels = [_name(entry, _LABEL_WIDTH, "t") for entry in row[:count]]
            if not row[0].text:  # intervals stand nearer to their means than to the next row
                yield r"\noalign{\vskip-2pt}"
            cells = [*labels, *(_number(row[index], is_paired) for index in numbers)]
            yield " & ".join(cells) + (r" \\" if row[0].text else r" \\[2pt]")
    yield r"\bottomrule"
    yield r"\end{tabular}\par\smallskip"


def _name(entry: Entry, width: int, place: str) -> str:
    """`place` says whether the top or the bottom line stands in the row."""
    lines = _lines(entry, width)
    text = r"\\".join(map(escape_latex, lines)) + _letters(entry)
    return f"\\begin{{tabular}}[{place}]{{@{{}}l@{{}}}}{text}\\end{{tabular}}" if len(lines) > 1 else text


def _across(text: str, is_paired: bool) -> str:
    return f"\\multicolumn{{2}}{{c}}{{{text}}}" if is_paired else text


def _number(entry: Entry, is_paired: bool) -> str:
    text = _MARKS.get(entry.standing, "%s") % entry.text.replace("-", "--" if entry.text == "-" else "$-$")
    detail = entry.detail.replace("-", "$-$").replace("± ", r"$\pm$")
    small = f"{{\\scriptsize {detail}}}" if detail else ""
    if not entry.text:
        return _across(small, is_paired)
    return text + ("&" if is_paired else "") + (small and f"\\,{small}") + _letters(entry)


def _letters(entry: Entry) -> str:
    return f"\\textsuperscript{{{entry.letters}}}" if entry.letters else ""
