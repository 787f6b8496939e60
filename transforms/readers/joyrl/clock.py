"""JoyRL writes local times with no zone. This turns them into instants where something gives the zone."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Self

import numpy as np

from runlake.transforms.model.run import Run
from runlake.transforms.readers.joyrl.records import Floats

_QUARTER_HOUR = 900
_LONGEST_SETUP = 420
"""Seconds that may pass between a log's first line and the opening of the first event file."""
_WESTMOST, _EASTMOST = -12 * 3600, 14 * 3600
_EPOCH = datetime(1970, 1, 1)
_LAST = (datetime(9999, 1, 1) - _EPOCH).total_seconds()


@dataclass(slots=True)
class LocalClock:
    zone: tzinfo | None

    @classmethod
    def from_one_moment(cls, local: float, epoch: float | None) -> Self:
        """Work out the zone from two readings of about one moment, if they differ by the offset of some zone."""
        if epoch is None or not _WESTMOST - _LONGEST_SETUP <= local - epoch <= _EASTMOST + _LONGEST_SETUP:
            return cls(None)
        offset = round((local - epoch) / _QUARTER_HOUR) * _QUARTER_HOUR
        return cls(timezone(timedelta(seconds=offset)) if abs(local - epoch - offset) <= _LONGEST_SETUP else None)

    def epochs(self, local: Floats) -> Floats:
        """Convert times in the order in which they were logged, which tells the two passes of a repeated hour apart."""
        if self.zone is None:
            return np.full(len(local), np.nan)
        if (fixed := self.zone.utcoffset(None)) is not None:
            return local - fixed.total_seconds()
        set_back = np.logical_or.accumulate(np.diff(local, prepend=local[:1]) < -60)
        keys = np.nan_to_num(local).clip(0, _LAST) // _QUARTER_HOUR * 2 + set_back
        distinct, which = np.unique(keys, return_inverse=True)
        moments = (
            (_EPOCH + timedelta(seconds=key // 2 * _QUARTER_HOUR)).replace(fold=int(key % 2)) for key in distinct
        )
        offsets = np.array([(self.zone.utcoffset(at) or timedelta()).total_seconds() for at in moments])
        return np.asarray(local - offsets[which])

    def set_times(self, run: Run, first: float, last: float) -> None:
        """Fill in the run's start and end from local times, either of which may be NaN."""
        start, end = (None if np.isnan(time) else time for time in self.epochs(np.array([first, last])).tolist())
        run.started_at, run.ended_at = start, end
        if not np.isnan(first):
            run.add_attribute("time", "local_start", local_text(first))
        if not np.isnan(last):
            run.latest_possible_end = last - _WESTMOST if end is None else None
            duration = last - first if start is None or end is None else end - start
            run.duration_seconds = duration if duration >= 0 else None


def local_text(local: float) -> str:
    return str(np.datetime64(int(local), "s")).replace("T", " ")
