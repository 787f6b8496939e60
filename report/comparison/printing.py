"""Printing a comparison in each of its forms."""

from runlake.core.escaping import escape_markdown, printable
from runlake.report.comparison.latex import latex_lines
from runlake.report.comparison.results import COLUMNS, Comparison, Standing
from runlake.report.comparison.sheet import Entry, Sheet, arrange, stacked
from runlake.report.text.layout import TextColumn, fits
from runlake.report.text.output import print_columns, print_rows, print_sentence, terminal_width

FORMS = ("table", "csv", "json", "markdown", "latex")
BARE_FORMS = ("csv", "json")
"""They have rows only, and no place to name the runs that are left out."""
_SIGNS: dict[Standing | None, str] = {"best": "*", "tied": "=", "untested": "?"}
_NARROWEST_NAME = 18


def print_comparison(comparison: Comparison, form: str, width: float | None = None) -> None:
    if form in BARE_FORMS:
        print_rows(list(COLUMNS), iter(comparison.rows()), form)
    elif form == "latex":
        print("\n".join(latex_lines(arrange(comparison), width)))
    elif form == "markdown":
        _print_markdown(arrange(comparison))
    else:
        _print_text(arrange(comparison))


def _print_text(sheet: Sheet) -> None:
    columns, narrower, room = _text_columns(sheet), _text_columns(stacked(sheet)), terminal_width()
    print_columns(narrower if room and not fits(columns, room) and fits(narrower, room) else columns)
    print()
    for standing, meaning in sheet.marks.items():
        print_sentence(f"{_SIGNS[standing]} {meaning}")
    for sentence in [*sheet.sentences, *(f"{letter}: {caveat}" for letter, caveat in sheet.footnotes.items())]:
        print_sentence(sentence)


def _text_columns(sheet: Sheet) -> list[TextColumn]:
    rows = [row for section in sheet.sections for row in section]
    columns = []
    for index, heading in enumerate(sheet.headings):
        entries = [row[index] for row in rows]
        if index < sheet.label_count:
            cells, narrowest = list(map(_name, entries)), _NARROWEST_NAME
        else:
            cells = _aligned_numbers(entries)
            narrowest = max(_NARROWEST_NAME, *map(len, cells))
        columns.append(TextColumn([_name(heading), *cells], numeric=False, narrowest=narrowest))
    return columns


def _name(entry: Entry) -> str:
    return printable(entry.text) + (f" [{entry.letters}]" if entry.letters else "")


def _aligned_numbers(entries: list[Entry]) -> list[str]:
    """The mark stands before the mean, and the means of a column end at one place."""
    means = [_SIGNS.get(entry.standing, "") + entry.text for entry in entries]
    width = max(map(len, means))
    return [
        " ".join(filter(None, [mean and mean.rjust(width), entry.detail, entry.letters and f"[{entry.letters}]"]))
        for mean, entry in zip(means, entries, strict=True)
    ]


def _print_markdown(sheet: Sheet) -> None:
    def cell(entry: Entry) -> str:
        text = escape_markdown(entry.text)
        marked = f"**{text}**" if entry.standing == "best" else _SIGNS.get(entry.standing, "") + text
        letters = f"<sup>{entry.letters}</sup>" if entry.letters else ""
        return f"{marked} {escape_markdown(entry.detail)}".strip() + letters

    rows = [sheet.headings, [Entry("---")] * len(sheet.headings), *(row for part in sheet.sections for row in part)]
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |")
    print()
    for standing, meaning in sheet.marks.items():
        print(f"- {'**Bold**' if standing == 'best' else _SIGNS[standing]}: {meaning}")
    for sentence in sheet.sentences:
        print(f"- {escape_markdown(sentence)}")
    for letter, caveat in sheet.footnotes.items():
        print(f"- <sup>{letter}</sup> {escape_markdown(caveat)}")
