"""One run's event files, read together."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import polars as pl

from runlake.transforms.files import File
from runlake.transforms.formats.events.grouping import Launch, group_launches
from runlake.transforms.formats.events.names import time_in_name, writer_in_name
from runlake.transforms.formats.events.stretches import read_stretches
from runlake.transforms.reader import Claim
from runlake.transforms.run import Run

StepUnit = str | Callable[[str], str | None] | None
_LABELS = {"launch": pl.Int64, "superseded": pl.Boolean}
_SERIES = {"step": pl.Int64, "value": pl.Float64, "logged_at": pl.Float64, **_LABELS}
_HISTOGRAM = {"step": pl.Int64, **dict.fromkeys(("logged_at", "num", "min", "max", "sum"), pl.Float64), **_LABELS}


def read_events(
    claim: Claim, files: Iterable[File], keep: Collection[str] = (), histograms: Collection[str] = ()
) -> "EventLog":
    """Read the event files of one run, in any order. Faults are reported on the files, and the rest still loads.

    `keep` names the tags that will be asked of `series`, which saves reading a very large file twice. `histograms`
    names the histogram tags to be summarised. Where writers in several folders use the same tags for different things,
    call this once for each folder.
    """
    return EventLog(group_launches({file: read_stretches(file, histograms) for file in files}))


class EventLog:
    """The launches of one run, and what they logged. Times are epoch seconds."""

    def __init__(self, launches: list[Launch]) -> None:
        self.launches = launches
        """Earliest first, those without scalars too."""
        self.tags: list[str] = list(dict.fromkeys(tag for launch in launches for tag in launch.spans))
        """The scalars' tags."""
        counted = [launch for launch in launches if launch.counts] or launches
        self.started_at = min(filter(None, (launch.started_at for launch in counted)), default=None)
        """The start of the first launch that counts."""
        self.ended_at = max(filter(None, (launch.ended_at for launch in counted)), default=None)
        """The last record of the launches that count."""
        self.texts: dict[str, str] = {}
        """Each tag's last text, from a launch that counts if one has it. `Launch.texts` has them by launch."""
        self.hparams: dict[str, Any] = {}
        """The settings of the hparams plugin, likewise."""
        for launch in [*launches, *counted]:
            self.texts |= launch.texts
            self.hparams = launch.hparams or self.hparams

    @property
    def max_step(self) -> int | None:
        """The highest step of any tag, each taken from the last launch that counts for it."""
        reach = {tag: span.high for launch in self.launches if launch.counts for tag, span in launch.spans.items()}
        return max(reach.values(), default=None)

    @property
    def marks(self) -> list[str]:
        """For `Run.marks`: one for each file, earliest first. It stays the same as the file grows or moves."""
        found = []
        for launch in self.launches:
            for file in launch.files:
                if (time := time_in_name(file)) is not None:
                    _, process, count = writer_in_name(file) or ("", 0, 0)
                    found.append((float(time), process, count))
                else:
                    times = (stretch.notes.opened_at for stretch in launch.stretches if stretch.file is file)
                    if opened_at := next(filter(None, times), None):
                        found.append((opened_at, 0, 0))
        return [f"events:{time!r}:{process}:{count}" for time, process, count in sorted(found)]

    @property
    def histograms(self) -> dict[str, pl.DataFrame]:
        """For each histogram tag that was asked for and found: step, logged_at, num, min, max, sum, launch, superseded."""
        rows: dict[str, list[list[Any]]] = {}
        for launch in self.launches:
            for stretch in launch.stretches:
                for tag, found in stretch.notes.histograms.items():
                    for row in found:
                        rows.setdefault(tag, []).append([*row, launch.number, launch.is_superseded(row[0])])
        return {tag: pl.DataFrame(found, _HISTOGRAM, orient="row") for tag, found in rows.items()}

    def files_of(self, tag: str) -> list[File]:
        """Return the files that hold a scalar tag."""
        stretches = (stretch for launch in self.launches for stretch in launch.stretches)
        return list(dict.fromkeys(stretch.file for stretch in stretches if tag in stretch.spans))

    def launch_at(self, time: float) -> Launch | None:
        """Return the last launch that had started by `time`, such as the one that saved a checkpoint then."""
        started = [launch for launch in self.launches if launch.started_at is not None and launch.started_at <= time]
        return started[-1] if started else None

    def series(self, tag: str) -> pl.DataFrame:
        """Return a tag's points as written: step, value, logged_at, launch and superseded. Empty for an absent tag."""
        frames = [frame.filter(pl.col("tag") == tag).drop("tag") for frame in self._frames()]
        return pl.concat([pl.DataFrame(schema=_SERIES), *frames])

    def add_to(self, run: Run, step_unit: StepUnit = None) -> None:
        """Put every scalar in the run's `metrics`. `step_unit` is one unit, or a function that gives a tag's."""
        for frame in self._frames():
            units = {tag: step_unit(tag) if callable(step_unit) else step_unit for tag in self.tags}
            unit = pl.col("tag").replace_strict(units, return_dtype=pl.String)
            run.add_metrics(frame.with_columns(step_unit=unit))

    def _frames(self) -> Iterable[pl.DataFrame]:
        for launch in self.launches:
            for stretch in launch.stretches:
                tags, code, step, value, time = stretch.scalars
                if tags:
                    cutoffs = np.array([launch.verdict.cutoffs.get(tag, 2**63 - 1) for tag in tags])
                    yield pl.DataFrame(
                        {
                            "tag": pl.Series(tags).gather(code),
                            "step": step,
                            "value": value,
                            "logged_at": time,
                            "launch": np.full(len(step), launch.number),
                            "superseded": (step >= cutoffs[code]) | launch.verdict.lost,
                        }
                    )
