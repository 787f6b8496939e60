"""Which rows count when a trainer was started more than once in one folder.

Launches are never spliced. One that resumes at step s supersedes, tag by tag, the earlier points at s or beyond. One
that starts again from the beginning is another attempt: the attempt that got furthest counts, the later on a tie.
A launch with a purge step says itself where it takes over, and counts however far the others got.

`judge` applies the rule to step ranges, and `label_launches` to a frame from an appended CSV or JSON file.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from runlake.core import lockstep
from runlake.transforms.formats.columns import frame_of
from runlake.transforms.model.span import Span


@dataclass
class Verdict:
    """What became of one launch."""

    resumed: bool = False
    lost: bool = False
    """Whether another attempt got further, so that all its points are superseded."""
    cutoffs: dict[str, int] = field(default_factory=dict)
    """By tag, the step at which a later launch resumed. Points at that step or beyond are superseded."""


@dataclass
class _Attempt:
    contest: int
    """Attempts compete only with those that log some of the same tags."""
    launches: list[tuple[Mapping[str, Span], Verdict]] = field(default_factory=list)
    first: dict[str, Span] = field(default_factory=dict)
    """Each tag's span in the launch that first logged it."""
    reach: dict[str, int] = field(default_factory=dict)
    purged: bool = False
    """Whether a launch of another attempt took over with a purge step."""


def judge(
    launches: Sequence[Mapping[str, Span]], purge_steps: Sequence[int | None] = (), resumes_latest: bool = False
) -> list[Verdict]:
    """Apply the rule to each launch's spans by tag, earliest launch first.

    `resumes_latest` is for a trainer that can only resume its latest attempt, even if another ended nearer.
    """
    verdicts = [Verdict() for _ in launches]
    attempts: list[_Attempt] = []
    purges = {number: step for number, step in enumerate(purge_steps) if step is not None and launches[number]}
    for number, (spans, verdict) in enumerate(zip(launches, verdicts, strict=True)):
        if not spans:
            continue
        rivals = (other for other in reversed(attempts) if not (other.purged or other.first.keys().isdisjoint(spans)))
        latest = next(rivals, None)
        if latest and (purges[number] > 0 if number in purges else not _starts_again(spans, latest)):
            attempt = latest if resumes_latest else _resumed_attempt(spans, latest, rivals)
            verdict.resumed = True
        else:
            attempt = _Attempt(latest.contest if latest else len(attempts))
            attempts.append(attempt)
        for other in attempts if number in purges else ():
            other.purged |= other is not attempt and other.contest == attempt.contest
        for tag, span in spans.items():
            attempt.first.setdefault(tag, span)
            attempt.reach[tag] = span.high
        attempt.launches.append((spans, verdict))

    ranked = sorted(attempts, key=lambda attempt: (not attempt.purged, max(attempt.reach.values())))
    winners = {attempt.contest: attempt for attempt in ranked}
    for attempt in attempts:
        cutoffs: dict[str, int] = {}
        for spans, verdict in reversed(attempt.launches):
            verdict.lost, verdict.cutoffs = winners[attempt.contest] is not attempt, cutoffs
            cutoffs = cutoffs | {tag: min(span.low, cutoffs.get(tag, span.low)) for tag, span in spans.items()}
    for number, step in purges.items():
        for spans, verdict in zip(launches[:number], verdicts, strict=False):
            verdict.cutoffs = verdict.cutoffs | {tag: min(step, verdict.cutoffs.get(tag, step)) for tag in spans}
            verdict.lost |= bool(spans) and all(span.low >= step for span in spans.values())
    return verdicts


@lockstep.step
def label_launches(
    frame: pl.DataFrame,
    step: str = "step",
    *,
    launch: str | None = None,
    repeats: bool = True,
    resumes_latest: bool = False,
) -> pl.DataFrame:
    """Add `launch` and `superseded` to rows that are in the order in which they were written.

    A launch begins where the `step` column goes backwards, and also where it stands still if `repeats` is false, as
    for an iteration counter. Where the file tells launches apart, name that column as `launch`: one then begins
    wherever its value changes, too. A row with no step goes with the row before it.
    """
    column = frame[step]
    if column.dtype.is_float():
        column = column.fill_nan(None)
    known = column.is_not_null().to_numpy() if column.null_count() else None
    if known is not None:
        column = column.fill_null(strategy="forward").fill_null(strategy="backward").fill_null(0)
    steps = column.to_numpy()
    begins = steps[1:] < steps[:-1] if repeats else steps[1:] <= steps[:-1]
    if known is not None:
        begins &= known[1:] & np.logical_or.accumulate(known)[:-1]
    if launch is not None:
        begins |= np.diff(frame[launch].fill_null(strategy="forward").fill_null(strategy="backward").rle_id()) != 0

    numbers = np.ones(len(steps), np.int64)
    superseded = np.zeros(len(steps), np.bool_)
    if begins.any():
        numbers[1:] += np.cumsum(begins)
        edges = [0, *(np.flatnonzero(begins) + 1).tolist(), len(steps)]
        parts = list(pairwise(edges))
        spans = [{step: Span(steps[a].item(), steps[b - 1].item(), b - a)} for a, b in parts]
        verdicts = judge(spans, resumes_latest=resumes_latest)
        for (a, b), verdict in zip(parts, verdicts, strict=True):
            superseded[a:b] = verdict.lost or (step in verdict.cutoffs and steps[a:b] >= verdict.cutoffs[step])
    # Not `with_columns`, which plans a query: for a small run that costs as much as reading it.
    labels = {"launch": pl.Series("launch", numbers), "superseded": pl.Series("superseded", superseded)}
    return frame_of((frame.to_dict() | labels).values())


def _starts_again(spans: Mapping[str, Span], attempt: _Attempt) -> bool:
    """Let the shared tags vote, since a resumed launch may restart some counter and a new one may log some tag late."""
    shared = [tag for tag in spans if tag in attempt.first]
    # A tag that is written once per launch, at step 0, says nothing of where the launch began.
    moving = [tag for tag in shared if attempt.first[tag].high != 0 or spans[tag].high != 0] or shared
    votes = sum(_from_beginning(spans[tag], attempt.first[tag]) for tag in moving)
    return 2 * votes > len(moving) or (
        2 * votes == len(moving)
        and min(spans[tag].low for tag in moving) <= min(attempt.first[tag].low for tag in moving)
    )


def _from_beginning(span: Span, earlier: Span) -> bool:
    if span.low <= earlier.low:
        return True
    # First episodes differ in length, and logging intervals get changed. A first point that lies within the launch's
    # own interval of zero leaves no room for one before it.
    interval = (span.high - span.low) / max(span.points - 1, 1)
    return span.low <= interval if earlier.low > 0 else 0 < span.low < interval


def _resumed_attempt(spans: Mapping[str, Span], latest: _Attempt, others: Iterable[_Attempt]) -> _Attempt:
    """Return the latest attempt, unless it never got as far as the launch starts and another ended nearer."""

    def gap(attempt: _Attempt) -> int:
        shared = [tag for tag in spans if tag in attempt.reach]
        return max(spans[tag].low for tag in shared) - max(attempt.reach[tag] for tag in shared)

    return latest if gap(latest) <= 0 else min([latest, *others], key=lambda attempt: abs(gap(attempt)))
