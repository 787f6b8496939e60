"""A comparison arranged in rows and columns of text, for the terminal, Markdown and LaTeX alike."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from runlake.report.comparison.notes import MEANINGS, Footnotes, explanation, spans_differ, with_budget_caveats
from runlake.report.comparison.results import Comparison, MethodResult, Standing

_MOST_COLUMNS = 8
_LONGEST_HEADING = 32


class Entry(NamedTuple):
    """One cell. `detail` follows the text in smaller type, and `letters` refer to footnotes."""

    text: str = ""
    detail: str = ""
    standing: Standing | None = None
    letters: str = ""


class Sheet(NamedTuple):
    headings: list[Entry]
    label_count: int
    """How many columns, from the left, name the row. The others hold numbers."""
    sections: list[list[list[Entry]]]
    """The rows, in groups that a rule sets apart."""
    sentences: list[str]
    marks: dict[Standing, str]
    footnotes: dict[str, str]


def arrange(comparison: Comparison) -> Sheet:
    """Environments by methods. If that grid would be too wide, half empty or one line, each method gets a row."""
    means = with_budget_caveats(comparison.means)
    methods = sorted({mean.method for mean in means})
    environment_count = len({mean.environment for mean in means})
    is_grid = (
        len(methods) <= _MOST_COLUMNS
        and max(map(len, methods)) <= _LONGEST_HEADING
        and environment_count > 1
        and len(means) > len(methods) * environment_count / 2
    )
    counts = {mean.run_count for mean in means}
    run_count = min(counts) if len(counts) == 1 else None
    notes = Footnotes(comparison._replace(means=means), has_method_headings=is_grid)
    cells = _Entries(notes, shows_counts=run_count is None)
    rows = [list(row) for _, row in groupby(means, key=lambda mean: mean.environment)]
    labels = [Entry("environment")]
    if is_grid:
        numbers = [Entry(method, letters=notes.of_method(method)) for method in methods]
        sections = [
            [cells.grid_row(row, methods) for row in rows],
            cells.grid_aggregates(comparison.aggregates, methods),
        ]
    else:
        labels, numbers = [*labels, Entry("method")], [Entry("score")]
        sections = [*map(cells.listed_means, rows), cells.listed_aggregates(comparison.aggregates)]
    standings = {mean.standing for mean in means}
    return Sheet(
        labels + numbers,
        len(labels),
        [section for section in sections if section],
        [
            *explanation(comparison, run_count),
            *([f"Throughout: {'; '.join(notes.general)}."] if notes.general else []),
            *comparison.left_out,
        ],
        {standing: meaning for standing, meaning in MEANINGS.items() if standing in standings},
        {letter: f"{caveat[0].upper()}{caveat[1:]}." for caveat, letter in notes.letters.items()},
    )


def stacked(sheet: Sheet) -> Sheet:
    """Return a narrower sheet, in which each interval stands under its mean."""
    sections = [[line for row in section for line in _two_lines(row)] for section in sheet.sections]
    return sheet._replace(sections=sections)


def _two_lines(row: list[Entry]) -> list[list[Entry]]:
    if not any(entry.text and entry.detail for entry in row):
        return [row]
    return [[entry._replace(detail="") for entry in row], [Entry(detail=entry.detail) for entry in row]]


class _Entries(NamedTuple):
    notes: Footnotes
    shows_counts: bool

    def grid_row(self, means: Sequence[MethodResult], methods: Sequence[str]) -> list[Entry]:
        found = {mean.method: self._mean(mean, means) for mean in means}
        return [self._label(means), *(found.get(method, Entry("-")) for method in methods)]

    def grid_aggregates(self, aggregates: Sequence[MethodResult], methods: Sequence[str]) -> list[list[Entry]]:
        if not aggregates:
            return []
        found = {result.method: self._aggregate(result) for result in aggregates}
        entries = [found.get(method, Entry("-")) for method in methods]
        rows = _two_lines([self._label(aggregates), *entries])
        if spans_differ(aggregates):
            counts = {result.method: str(result.environment_count) for result in aggregates}
            spans = [Entry(counts.get(method, "-")) for method in methods]
            rows.append([Entry("environments"), *spans])
        return rows

    def listed_means(self, means: Sequence[MethodResult]) -> list[list[Entry]]:
        return self._listed(means, [self._mean(mean, means) for mean in means])

    def listed_aggregates(self, aggregates: Sequence[MethodResult]) -> list[list[Entry]]:
        return self._listed(aggregates, [self._aggregate(result) for result in aggregates]) if aggregates else []

    def _listed(self, results: Sequence[MethodResult], entries: Sequence[Entry]) -> list[list[Entry]]:
        label = self._label(results)
        return [[label, Entry(result.method), entry] for result, entry in zip(results, entries, strict=True)]

    def _label(self, results: Sequence[MethodResult]) -> Entry:
        first = results[0]
        name = "IQM" if first.statistic == "iqm" else first.environment or "(unknown)"
        return Entry(name, letters=self.notes.of_row(first))

    def _mean(self, mean: MethodResult, rivals: Sequence[MethodResult]) -> Entry:
        value = mean.value or 0
        form = _number_form(value, max(abs(rival.value or 0) for rival in rivals))
        details = [] if mean.ci_high is None else [f"± {mean.ci_high - value:{form}}"]
        details += [f"({mean.run_count})"] if self.shows_counts else []
        return Entry(format(value, form), " ".join(details), mean.standing, self.notes.of_cell(mean))

    def _aggregate(self, result: MethodResult) -> Entry:
        interval = "" if result.ci_low is None else f"[{result.ci_low:z.2f}, {result.ci_high:z.2f}]"
        return Entry(
            "-" if result.value is None else f"{result.value:z.2f}", interval, None, self.notes.of_cell(result)
        )


def _number_form(value: float, largest: float) -> str:
    """An environment's largest mean gets four digits, and the others its decimals, or more to show two digits."""
    if value and not 1e-4 <= abs(value) < 1e9:
        return ".2e"
    decimals = [digits - 1 - math.floor(math.log10(size)) for digits, size in ((4, largest), (2, abs(value))) if size]
    return f"z.{min(max([0, *decimals]), 7)}f"
