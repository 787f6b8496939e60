"""Which event files one start of the trainer wrote, and which of their points count."""

from dataclasses import dataclass, field
from typing import Any

from runlake.transforms.formats.tfevents.names import time_in_name, writer_in_name
from runlake.transforms.formats.tfevents.segments import EventSegment
from runlake.transforms.kit.launches import Verdict, judge
from runlake.transforms.model.files import File
from runlake.transforms.model.span import Span

_SAME_START_SECONDS = 60
_BLOCK_BYTES = 2**20


@dataclass(slots=True)
class Launch:
    """One start of the trainer: an event file, or several that were written side by side. Times are epoch seconds."""

    number: int = 1
    files: list[File] = field(default_factory=list)
    started_at: float | None = None
    ended_at: float | None = None
    spans: dict[str, Span] = field(default_factory=dict)
    """The steps of each scalar tag, superseded ones included."""
    texts: dict[str, str] = field(default_factory=dict)
    """The last text of each tag. A table has a line for each row, and tabs between its cells."""
    hparams: dict[str, Any] = field(default_factory=dict)
    verdict: Verdict = field(default_factory=Verdict)
    segments: list[EventSegment] = field(default_factory=list, repr=False)

    @property
    def first_step(self) -> int | None:
        return min((span.low for span in self.spans.values()), default=None)

    @property
    def purge_step(self) -> int | None:
        """The step from which its writer told TensorBoard to discard what earlier launches logged."""
        steps = (segment.notes.purge_step for segment in self.segments)
        return min((step for step in steps if step is not None), default=None)

    @property
    def counts(self) -> bool:
        """Whether it has scalars that are not superseded."""
        cutoffs = self.verdict.cutoffs
        return not self.verdict.lost and any(
            tag not in cutoffs or span.low < cutoffs[tag] for tag, span in self.spans.items()
        )

    def is_superseded(self, step: int) -> bool:
        """Whether another launch replaces what this one did at `step`, such as a checkpoint that it saved."""
        cutoffs = self.verdict.cutoffs
        # A tag that is written once per launch, at step 0, does not say where the later launch resumed.
        resumed_at = min((cutoff for cutoff in cutoffs.values() if cutoff > 0), default=None)
        return self.verdict.lost or (resumed_at is not None and step >= resumed_at)

    def _add(self, other: "Launch") -> None:
        self.files += other.files
        self.segments += other.segments
        self.started_at = min(filter(None, (self.started_at, other.started_at)), default=None)
        self.ended_at = max(filter(None, (self.ended_at, other.ended_at)), default=None)
        self.texts |= other.texts
        self.hparams |= other.hparams
        _join_spans(self.spans, other.spans)


def group_launches(files: dict[File, list[EventSegment]], resumes_latest: bool = False) -> list[Launch]:
    """Return the launches, earliest first and judged."""
    launches: list[Launch] = []
    for own in sorted((_of_file(file, segments) for file, segments in _without_copies(files).items()), key=_order):
        if launches and _side_by_side(launches[-1], own):
            launches[-1]._add(own)
        else:
            own.number = len(launches) + 1
            launches.append(own)
    verdicts = judge([launch.spans for launch in launches], [launch.purge_step for launch in launches], resumes_latest)
    for launch, verdict in zip(launches, verdicts, strict=True):
        launch.verdict = verdict
    return launches


def _without_copies(files: dict[File, list[EventSegment]]) -> dict[File, list[EventSegment]]:
    """Leave out each file with scalars whose bytes are all the start of another's, as after a second download."""
    alike: dict[tuple[float | None, float | None], list[File]] = {}
    kept = dict(files)
    for file in sorted(files, key=lambda file: (-file.size, len(file.name), file.location)):
        if not files[file] or not files[file][0].spans:
            continue
        times = files[file][0].times
        others = alike.setdefault((times.first_record, times.first_scalar), [])
        if any(_starts_with(other, file) for other in others):
            file.report("copy", "repeats another event file of this run, and is counted once", severity="info")
            del kept[file]
        else:
            others.append(file)
    return kept


def _starts_with(longer: File, shorter: File) -> bool:
    try:
        with longer.open() as one, shorter.open() as other:
            sizes = (min(_BLOCK_BYTES, shorter.size - at) for at in range(0, shorter.size, _BLOCK_BYTES))
            return all(one.read(size) == other.read(size) for size in sizes)
    except OSError:
        return False


def _of_file(file: File, segments: list[EventSegment]) -> Launch:
    launch = Launch(files=[file], segments=segments)
    starts, ends = [], []
    for segment in segments:
        _join_spans(launch.spans, segment.spans)
        launch.texts |= segment.notes.texts
        launch.hparams |= segment.notes.hparams
        starts += [segment.times.first_record, segment.times.first_scalar]
        ends.append(segment.times.last_summary)
    launch.started_at = min(filter(None, starts), default=time_in_name(file))
    launch.ended_at = max(filter(None, ends), default=launch.started_at)
    return launch


def _join_spans(spans: dict[str, Span], more: dict[str, Span]) -> None:
    for tag, span in more.items():
        spans[tag] = spans[tag].join(span) if tag in spans else span


def _order(own: Launch) -> tuple[float, int, str]:
    writer = writer_in_name(own.files[0])
    return own.started_at or 0, writer[2] if writer else 0, own.files[0].location


def _side_by_side(launch: Launch, own: Launch) -> bool:
    if launch.started_at is None or launch.ended_at is None or own.started_at is None:
        return False
    if not launch.spans.keys().isdisjoint(own.spans):
        # Only the points' own times are exact enough here: TensorFlow rounds a file's first record down to a second.
        first = min(filter(None, (segment.times.first_scalar for segment in own.segments)), default=None)
        rivals = [segment for segment in launch.segments if not segment.spans.keys().isdisjoint(own.spans)]
        last = max(filter(None, (segment.times.last_scalar for segment in rivals)), default=None)
        return first is not None and last is not None and first < last
    if own.started_at < launch.ended_at or own.started_at < launch.started_at + 1:
        return True
    writer = writer_in_name(own.files[0])
    processes = {other[:2] for other in map(writer_in_name, launch.files) if other}
    return writer is not None and writer[:2] in processes and own.started_at < launch.ended_at + _SAME_START_SECONDS
