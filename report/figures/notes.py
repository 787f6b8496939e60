"""The words of a figure: labels with their footnote numbers, and the notes under it. Each caveat is said once."""

from collections.abc import Iterable, Sequence

from runlake.report.curves import run_range
from runlake.report.figures.chart import Chart, Panel, PanelEntry
from runlake.report.words import counted, listed


def left_out_sentence(reason: str, names: Sequence[str], most: int) -> str:
    return f"Left out, {counted(len(names), 'run')} ({reason}): {listed(names, most)}"


def budget_phrase(budget: float | str | None, unit: str) -> str:
    if budget is None:
        return ""
    return (
        ", up to the shortest run of each environment" if isinstance(budget, str) else f", up to {budget:,.12g} {unit}"
    )


class FigureNotes:
    """A caveat stands under the figure. Unless it holds for all, its number marks the titles or labels that have it."""

    def __init__(self, chart: Chart, are_shown: bool) -> None:
        self._chart, self._are_shown = chart, are_shown
        self._everywhere = _common(one for panel in chart.panels for one in (*panel.series, *panel.greyed))
        self._footnotes: list[str] = []

    def title(self, panel: Panel) -> str:
        return panel.title + self._marks(self._of_panel(panel))

    def row(self, panel: Panel, series: PanelEntry) -> str:
        return series.method + self._marks(self._own(panel, series))

    def legend(self, panels: Sequence[Panel]) -> dict[str | None, str]:
        """Return the label of each method in these panels, and under None that of the grey curves."""
        places: dict[str | None, list[tuple[Panel, PanelEntry]]] = {}
        for panel in panels:
            for series in panel.series:
                places.setdefault(series.method, []).append((panel, series))
        # One panel lists its lines from the top down. Several rank them differently, so they go by name.
        methods = list(places) if len(panels) == 1 else sorted(places, key=str)
        labels = {one: f"{one}{self._runs(places[one])}{self._marks(self._anywhere(places[one]))}" for one in methods}
        if greyed := [(panel, series) for panel in panels for series in panel.greyed]:
            caveats = [text for panel, series in greyed for text in self._own(panel, series)]
            labels[None] = f"{len(greyed):,} more{self._marks(caveats)}"
        return labels

    def under_figure(self) -> list[str]:
        """Call this last, when all labels have their numbers."""
        if not self._are_shown:
            return []
        footnotes = "  ".join(f"[{number}]\N{NO-BREAK SPACE}{text}" for number, text in enumerate(self._footnotes, 1))
        shared = f"Caveat: {'; '.join(self._everywhere)}." if self._everywhere else ""
        return [text for text in (self._chart.explanation, shared, footnotes, *self._chart.left_out) if text]

    def for_caption(self) -> list[str]:
        """Return the notes in a form that needs no numbers in the figure."""
        holders: dict[str, list[str]] = {}
        for panel in self._chart.panels:
            for text in self._of_panel(panel):
                holders.setdefault(text, []).append(panel.title)
            for series in (*panel.series, *panel.greyed):
                place = f" in {panel.title}" if panel.title and not self._chart.has_rows else ""
                for text in self._own(panel, series):
                    holders.setdefault(text, []).append(series.method + place)
        sentences = [self._chart.explanation, *(f"Caveat: {text}." for text in self._everywhere)]
        return sentences + [
            f"Caveat for {listed(list(dict.fromkeys(names)), 5)}: {text}." for text, names in holders.items()
        ]

    def _of_panel(self, panel: Panel) -> list[str]:
        """A panel with no title has no place for a number."""
        shared = _common([*panel.series, *panel.greyed]) if panel.title else []
        return [text for text in shared if text not in self._everywhere]

    def _own(self, panel: Panel, series: PanelEntry) -> list[str]:
        said = self._everywhere + self._of_panel(panel) if series.caveats else []
        return [text for text in series.caveats if text not in said]

    def _anywhere(self, places: Sequence[tuple[Panel, PanelEntry]]) -> list[str]:
        """Return a method's caveats. One that it lacks in some panel says where it holds."""
        titles: dict[str, list[str]] = {}
        for panel, series in places:
            for text in self._own(panel, series):
                titles.setdefault(text, []).append(panel.title or panel.x_label)
        return [
            text if len(where) == len(places) else f"in {listed(where, 4)}: {text}" for text, where in titles.items()
        ]

    def _runs(self, places: Sequence[tuple[Panel, PanelEntry]]) -> str:
        counts = [count for _, series in places for count in series.runs or ()]
        return f" ({run_range(min(counts), max(counts))})" if counts and self._are_shown else ""

    def _marks(self, caveats: Sequence[str]) -> str:
        if not caveats or not self._are_shown:
            return ""
        self._footnotes += [text for text in dict.fromkeys(caveats) if text not in self._footnotes]
        return f" [{','.join(str(number) for number, text in enumerate(self._footnotes, 1) if text in caveats)}]"


def _common(series: Iterable[PanelEntry]) -> list[str]:
    first, *others = series
    return [text for text in first.caveats if all(text in other.caveats for other in others)]
