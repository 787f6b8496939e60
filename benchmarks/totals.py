"""What a workload holds, in a form that the generator, runlake and a peer can each work out and compare."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

Rows = list[list[Any]]

_RUN = "split_part(r.path, '/', 1)"
SCALARS = f"""
    select {_RUN}, m.tag, count(*), sum(m.step)::bigint, sum(m.value)
    from metrics m join runs r using (run_id) group by all
"""
"""A row for each run folder and tag: points, and the sums of their steps and values."""
EPISODES = f"""
    select {_RUN}, count(*), sum(e.length)::bigint, sum(e.reward)
    from episodes e join runs r using (run_id) group by all
"""
"""A row for each run folder: episodes, and the sums of their lengths and rewards."""
REWARDS = f"""
    select {_RUN}, c.value_number, count(*), sum(p.reward)
    from reward_curves p join runs r using (run_id) join configs c using (run_id)
    where p.phase = 'train' and c.key like '%gamma' group by all
"""
"""A row for each run folder: its discount, its reward points and their sum."""


class DifferentDataError(Exception):
    """Two sides did not return the same data, so their times cannot be compared."""


def require_same(who: str, found: Iterable[Sequence[Any]], expected: Iterable[Sequence[Any]]) -> None:
    """Compare rows in any order. Only real numbers may differ, by the rounding of a sum."""
    ours, theirs = sorted(map(list, found)), sorted(map(list, expected))
    if len(ours) != len(theirs) or not theirs:
        raise DifferentDataError(f"{who} returned {len(ours):,} rows, and {len(theirs):,} were expected")
    for one, other in zip(ours, theirs, strict=True):
        if len(one) != len(other) or not all(map(_close, one, other)):
            raise DifferentDataError(f"{who} returned {one}, and {other} was expected")


def _close(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-6)
    return bool(one == other)
