"""The data inside the HTML report: answers to the page's questions, cut to fit a size, with a note for every cut."""

import base64
import gzip
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product
from typing import Any, Literal

import msgspec

from runlake.report.comparison.scoring import Scoring
from runlake.report.page import groups, listing
from runlake.report.page.leaderboard import leaderboard
from runlake.report.page.series import all_series, series_lengths
from runlake.report.runs.details import Record
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection

_MOST_POINTS, _FEWEST_POINTS = 1000, 10
_BYTES_A_POINT = 9
"""A first guess, once packed."""
_MOST_LABELS = 2
_MANY_POINTS = 2_000_000
"""With fewer, a query's time is mostly planning, on one core, so two run at once. Else that needs too much memory."""


def pack(value: object) -> str:
    """The text has no character that means anything in HTML. What is not finite becomes null."""
    return base64.b64encode(gzip.compress(msgspec.json.encode(value), compresslevel=4, mtime=0)).decode()


class Contents:
    """Each part takes at most its share of the room that is still free. Its rows come in order of importance."""

    def __init__(self, connection: Connection, room: int) -> None:
        self._connection, self._room = connection, room
        self._parts: dict[str, str] = {}
        self._thinned: list[str] = []
        self._cut_parts: list[str] = []

    def gather(self) -> dict[str, str]:
        """Return the packed parts by name. `assets/data/embedded.js` answers the page from them."""
        runs = listing.list_runs(self._connection)
        self._add("runs", runs, 0.25, "runs, the latest first")
        groupings = ["variant", "algorithm", *groups.grouping_labels(self._connection)[:_MOST_LABELS]]
        phases = ["train", "eval"] if any("eval" in run["rewards"] for run in runs) else ["train"]
        is_large = sum(series_lengths(self._connection, "rewards")) > _MANY_POINTS
        with ThreadPoolExecutor(1 if is_large else 2) as threads:

            def start(ask: Callable[..., Any], *arguments: Any) -> Future[Any]:
                return threads.submit(ask, self._connection.cursor(), *arguments)

            lists = [(name, start(ask, *given), share, what) for name, ask, given, share, what in _lists(groupings)]
            means = {
                (key, phase): start(groups.mean_curves, key, phase, "steps")
                for key, phase in product(groupings, phases)
            }
            scorings = [
                Scoring(phase, None, budget, key) for phase, budget, key in product(phases, (None, "common"), groupings)
            ]
            boards = {scoring: start(leaderboard, scoring) for scoring in scorings}
            for name, rows, share, what in lists:
                self._add(name, rows.result(), share, what)
            for scoring, board in boards.items():
                self._add_leaderboard(scoring, board.result())
            for (key, phase), curves in means.items():
                self._add(
                    f"means/{key}/{phase}", _best_first(curves.result()), 0.08, f"exact mean {phase} curves by {key}"
                )
        order = {run["run_id"]: number for number, run in enumerate(runs)}
        self._add_series("rewards", order, 0.6 if series_lengths(self._connection, "metrics") else 1)
        self._add_series("metrics", order, 1)
        about = {"ingested": listing.last_ingest(self._connection), "groupings": groupings, "thinned": self._thinned}
        return self._parts | {"about": pack(about | {"cutParts": self._cut_parts})}

    def _add(self, name: str, rows: Sequence[Record], share: float, what: str) -> None:
        self._add_cut(name, lambda count: rows[:count], len(rows), share, what)

    def _add_cut(self, name: str, first: Callable[[int], object], total: int, share: float, what: str) -> None:
        """`first` gives the part with only so many of its rows."""
        count, allowed = total, self._room * share
        while len(packed := pack(first(count))) > allowed and count:
            count = int(count * 0.95 * allowed / len(packed))
        if count < total:
            self._thinned.append(f"Only {count:,} of {total:,} fit: {what}.")
            self._cut_parts.append(name)
        self._parts[name] = packed
        self._room -= len(packed)

    def _add_leaderboard(self, scoring: Scoring, board: Record) -> None:
        rows, reasons = _best_first(board["means"]), list(board["reasons"].items())

        def first(count: int) -> Record:
            return board | {"means": rows[:count], "reasons": dict(reasons[:count])}

        choices = f"{scoring.phase}/{scoring.budget or ''}/{scoring.group_by}"
        what = f"rows of the {scoring.phase} leaderboard by {scoring.group_by}, the best of each environment first"
        self._add_cut(f"leaderboard/{choices}", first, max(len(rows), len(reasons)), 0.05, what)

    def _add_series(self, kind: Literal["rewards", "metrics"], order: dict[str, int], share: float) -> None:
        lengths, allowed = series_lengths(self._connection, kind), self._room * share
        most = _points_that_fit(lengths, allowed / _BYTES_A_POINT)
        series = all_series(self._connection, kind, most)
        if most > _FEWEST_POINTS and (size := len(pack(series))) > allowed:
            stored = sum(len(one["value"]) for one in series)
            most = _points_that_fit(lengths, stored * 0.9 * allowed / size)
            series = all_series(self._connection, kind, most)
        if longer := sum(one["point_count"] > most for one in series):
            self._thinned.append(f"{kind.title()}: {counted(longer, 'curve')} averaged down to {most:,} points.")
        series.sort(key=lambda one: order[one["run_id"]])
        self._add(f"series/{kind}", series, share, f"curves of {kind}, those of the latest runs first")


def _lists(groupings: Sequence[str]) -> list[tuple[str, Callable[..., list[Record]], tuple[str, ...], float, str]]:
    return [
        ("findings", listing.list_findings, (), 0.08, "health findings and problems, the gravest first"),
        ("tags", listing.list_tags, (), 0.03, "names of metrics, the commonest first"),
        ("settings", listing.differing_settings, (), 0.1, "runs' settings that differ"),
        ("details", listing.list_details, (), 0.2, "runs' own pages, the latest first"),
        ("checkpoints", listing.list_checkpoints, (), 0.08, "checkpoints, each run's best first"),
        ("history", listing.list_history, (), 0.08, "entries of the history, the latest first"),
        *((f"groups/{key}", groups.list_groups, (key,), 0.06, f"groups by {key}, the best first") for key in groupings),
    ]


def _best_first(rows: Sequence[Record]) -> list[Record]:
    """Take rows that are ranked within each environment, and put every environment's first before any second."""
    places: dict[str | None, int] = {}
    ranked = []
    for row in rows:
        places[row["environment"]] = places.get(row["environment"], 0) + 1
        ranked.append((places[row["environment"]], row))
    return [row for _, row in sorted(ranked, key=lambda entry: entry[0])]


def _points_that_fit(lengths: Sequence[int], points: float) -> int:
    most = _MOST_POINTS
    while most > _FEWEST_POINTS and sum(min(length, most) for length in lengths) > points:
        most = max(_FEWEST_POINTS, most * 9 // 10)
    return most
