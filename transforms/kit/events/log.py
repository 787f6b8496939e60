"""One run's event files, read together."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from runlake.transforms.formats.tfevents.names import is_event_file, time_in_name, writer_in_name
from runlake.transforms.formats.tfevents.segments import EventSegment, read_whole
from runlake.transforms.kit.events.grouping import Launch, group_launches
from runlake.transforms.kit.events.resume import read_in_segments
from runlake.transforms.kit.events.rows import add_segment, points_of, time_column
from runlake.transforms.kit.pairing import paired
from runlake.transforms.kit.pauses import pauses_between
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Pause, Run

LARGE_BYTES = 64 * 2**20
"""A claim with more than this in event files hands its scalars over in segments."""
SMALL_BYTES = 2**20
"""A file below this is not worth a segment of its own."""
HELD_BYTES = 192 * 2**20
"""How much of a claim's decoded scalars is held until they are stored. The rest are decoded a second time."""

StepUnit = str | Callable[[str], str | None] | None
_LABELS = {"launch": pl.Int64, "superseded": pl.Boolean}
_HISTOGRAM = {"step": pl.Int64, **dict.fromkeys(("logged_at", "num", "min", "max", "sum"), pl.Float64), **_LABELS}


def read_events(
    claim: Claim,
    files: Iterable[File],
    keep: Collection[str] = (),
    histograms: Collection[str] = (),
    resumes_latest: bool = False,
) -> "EventLog":
    """Read the event files of one run, in any order. Faults are reported on the files, and the rest still loads.

    `keep` names the tags that will be asked of `series`, which saves reading a very large file twice. `histograms`
    names the histogram tags to be summarised. Where writers in several folders use the same tags for different things,
    call this once for each folder. `resumes_latest` is as in `judge`.
    """
    files = list(files)
    total = sum(file.size for file in {*files, *filter(is_event_file, claim.files)})
    room = HELD_BYTES * sum(file.size for file in files) // max(total, 1)
    states = claim.memo.get("events", {})
    for gone in states.keys() - {file.location for file in claim.files}:
        del states[gone]
    read: dict[File, list[EventSegment]] = {}
    for file in files:
        if total <= LARGE_BYTES or file.size < SMALL_BYTES:
            read[file] = read_whole(file, histograms)
            continue
        read[file] = []
        state = claim.memo.setdefault("events", {}).setdefault(file.location, {})
        for segment in read_in_segments(file, histograms, state):
            read[file].append(segment)
            if segment.scalars is not None:
                room -= segment.scalars.nbytes
                if room < 0:
                    segment.kept = {tag: segment.scalars.points(tag) for tag in keep if tag in segment.spans}
                    segment.scalars = None
    return EventLog(group_launches(read, resumes_latest), claim, keep)


class EventLog:
    """The launches of one run, and what they logged. Times are epoch seconds."""

    def __init__(self, launches: list[Launch], claim: Claim, keep: Collection[str]) -> None:
        self._recall = claim.recall_rows
        self._keep = keep
        self._kept: dict[str, pl.DataFrame] = {}
        self._segments = [(launch, segment) for launch in launches for segment in launch.segments]
        self.launches = launches
        """Earliest first, those without scalars too."""
        self.tags: list[str] = list(dict.fromkeys(tag for launch in launches for tag in launch.spans))
        """The scalars' tags."""
        counted = [launch for launch in launches if launch.counts] or launches
        self.started_at = min(filter(None, (launch.started_at for launch in counted)), default=None)
        """The start of the first launch that counts."""
        self.ended_at = max(filter(None, (launch.ended_at for launch in counted)), default=None)
        """The last record of the launches that count."""
        self.duration_seconds = self.ended_at - self.started_at if self.started_at and self.ended_at else None
        self.texts: dict[str, str] = {}
        """Each tag's last text, from a launch that counts if one has it. `Launch.texts` has them by launch."""
        self.hparams: dict[str, Any] = {}
        """The settings of the hparams plugin, likewise."""
        for launch in [*launches, *counted]:
            self.texts |= launch.texts
            self.hparams = launch.hparams or self.hparams

    @property
    def max_step(self) -> int | None:
        return self.last_step(self.tags)

    @property
    def pauses(self) -> list[Pause]:
        """The gaps between the launches that count. A script that opens a new file for each point has none."""
        counted = [launch for launch in self.launches if launch.counts]
        if all(span.points == 1 for launch in counted for span in launch.spans.values()):
            return []
        return pauses_between((launch.started_at, launch.ended_at) for launch in counted)

    @property
    def start_fingerprints(self) -> list[str]:
        """For `Run.marks`: one for each file, earliest first. It stays the same as the file grows or moves."""
        found = []
        for launch in self.launches:
            for file in launch.files:
                if (time := time_in_name(file)) is not None:
                    _, process, count = writer_in_name(file) or ("", 0, 0)
                    found.append((float(time), process, count))
                else:
                    times = (segment.times.first_record for segment in launch.segments if segment.file is file)
                    if opened_at := next(filter(None, times), None):
                        found.append((opened_at, 0, 0))
        return [f"events:{time!r}:{process}:{count}" for time, process, count in sorted(found)]

    @property
    def histograms(self) -> dict[str, pl.DataFrame]:
        """By tag that was asked for and found: step, logged_at, num, min, max, sum, launch, superseded."""
        rows: dict[str, list[list[Any]]] = {}
        for launch, segment in self._segments:
            for tag, found in segment.notes.histograms.items():
                for row in found:
                    rows.setdefault(tag, []).append([*row, launch.number, launch.is_superseded(row[0])])
        return {tag: pl.DataFrame(found, _HISTOGRAM, orient="row") for tag, found in rows.items()}

    def find(self, *tags: str | None) -> str | None:
        """Return the first of these tags that has scalars."""
        return next((tag for tag in tags if tag in self.tags), None)

    def last_step(self, tags: Collection[str]) -> int | None:
        """Return the highest step of these tags, each taken from the last launch that counts for it."""
        counted = [launch for launch in self.launches if launch.counts]
        reach = {tag: launch.spans[tag].high for launch in counted for tag in tags if tag in launch.spans}
        return max(reach.values(), default=None)

    def files_of(self, tag: str) -> list[File]:
        """Return the files that hold a scalar tag."""
        return list(dict.fromkeys(segment.file for _, segment in self._segments if tag in segment.spans))

    def launch_at(self, time: float) -> Launch | None:
        """Return the last launch that had started by `time`, such as the one that saved a checkpoint then."""
        started = [launch for launch in self.launches if launch.started_at is not None and launch.started_at <= time]
        return started[-1] if started else None

    def series(self, tag: str) -> pl.DataFrame:
        """Return a tag's points as written: step, value, logged_at, launch and superseded. Empty for an absent tag."""
        if tag in self._kept:
            return self._kept[tag]
        holders = [(launch, segment) for launch, segment in self._segments if tag in segment.spans]
        count = sum(segment.spans[tag].points for _, segment in holders)
        step, value, time, number, superseded = (np.empty(count, kind) for kind in ("i8", "f8", "f8", "i8", "?"))
        own = slice(0, 0)
        for launch, segment in holders:
            own = slice(own.stop, own.stop + segment.spans[tag].points)
            with np.errstate(invalid="ignore"):
                step[own], value[own], time[own] = points_of(segment, tag, self._recall)
            lost, cutoff = launch.verdict.lost, launch.verdict.cutoffs.get(tag)
            number[own], superseded[own] = launch.number, lost if lost or cutoff is None else step[own] >= cutoff
        labels = pl.Series("launch", number), pl.Series("superseded", superseded)
        points = pl.DataFrame([pl.Series("step", step), pl.Series("value", value), time_column(time), *labels])
        if tag in self._keep:
            self._kept[tag] = points
        return points

    def beside(self, tag: str, other: str) -> pl.Series:
        """Return, for each point of `tag`, the value of `other` that was logged with it, or NULL."""
        points = self.series(tag)
        values = None if other in self._kept else self._values_in_step(points["step"].to_numpy(), tag, other)
        return paired(points, self.series(other)) if values is None else values

    def _values_in_step(self, steps: NDArray[np.int64], tag: str, other: str) -> pl.Series | None:
        """Return the values of `other` if it has the same steps in each launch. That needs no whole series of it."""
        if any(launch.spans.get(tag) != launch.spans.get(other) for launch in self.launches):
            return None
        values, own = np.empty(len(steps)), slice(0, 0)
        for segment in (segment for _, segment in self._segments if other in segment.spans):
            own = slice(own.stop, own.stop + segment.spans[other].points)
            with np.errstate(invalid="ignore"):
                step, values[own], _ = points_of(segment, other, self._recall, timed=False)
            if not np.array_equal(step, steps[own]):
                return None
        return pl.Series("value", values)

    def add_to(self, run: Run, step_unit: StepUnit = None) -> None:
        """Put every scalar in the run's `metrics`. `step_unit` is one unit, or a function that gives a tag's."""
        run.pauses = run.pauses or self.pauses
        units = {tag: step_unit(tag) if callable(step_unit) else step_unit for tag in self.tags}
        for launch, segment in self._segments:
            if segment.spans:
                add_segment(run, segment, launch, units)
