"""Which points of two series were logged together, such as an episode's reward and its length."""

import polars as pl


def paired(points: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    """Return, for each point of one series, the value of another that was logged with it, or NULL.

    Several points can share a step. They pair up in order, unless one series lacks some: then nothing says which.
    """
    at = ["launch", "step"]
    if all(points[name].equals(other[name]) for name in at):
        return other["value"]
    # A live file often ends between the two. Only from where they part is the join needed, which is slow and large.
    shared = min(points.height, other.height)
    same = (points["step"][:shared] == other["step"][:shared]) & (points["launch"][:shared] == other["launch"][:shared])
    agreed = points.head(shared if same.all() else same.arg_min() or 0)
    parting = pl.concat([frame.select(at).slice(agreed.height) for frame in (points, other)])
    plain = agreed.with_row_index("row").join(parting, on=at, how="semi")["row"].min()
    start = plain if isinstance(plain, int) else agreed.height
    return pl.concat([other["value"].head(start), _joined(points.slice(start), other.slice(start), at)])


def _joined(points: pl.DataFrame, other: pl.DataFrame, at: list[str]) -> pl.Series:
    place = {"index": pl.int_range(pl.len()).over(at), "among": pl.len().over(at)}
    left, right = points.select(*at, **place), other.select(*at, "value", **place)
    return left.join(right, on=[*at, *place], how="left", maintain_order="left")["value"]
