"""What the trainers share whose run is one folder of event files, with the user's weights beside them."""

from collections.abc import Iterator

import polars as pl

from runlake.transforms.formats.tfevents import is_event_file
from runlake.transforms.kit.events import EventLog
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Checkpoint, Run

_WEIGHTS = (".cleanrl_model", ".pt", ".pth")


def claim_events(folder: Folder, kind: str) -> Iterator[Claim]:
    """Claim a folder that has an event file of this kind, and each such file under another name."""
    events = [file for file in folder.files.values() if is_event_file(file)]
    if any(file.kind == kind for file in events):
        yield Claim(folder.location, [*events, *filter(_is_weights, folder.files.values())])
    for file in folder.files.values():
        if not is_event_file(file) and file.kind == kind:
            yield Claim(file.location, [file])


def event_files(claim: Claim) -> list[File]:
    return [file for file in claim.files if not _is_weights(file)]


def begin_run(claim: Claim, log: EventLog) -> Run:
    """Return the run with its times, and its weights as checkpoints: their names are the user's, and tell no step."""
    run = Run(claim.name, started_at=log.started_at, ended_at=log.ended_at, marks=log.start_fingerprints)
    if log.started_at and log.ended_at:
        run.duration_seconds = log.ended_at - log.started_at
    names = sorted(file.name for file in claim.files if _is_weights(file))
    run.checkpoints = [Checkpoint(path=name, file_exists=True) for name in names]
    return run


def last_step(log: EventLog, tags: list[str]) -> int | None:
    """Return the highest step of these tags, each taken from the last launch that counts for it."""
    counted = [launch for launch in log.launches if launch.counts]
    reach = {tag: launch.spans[tag].high for launch in counted for tag in tags if tag in launch.spans}
    return max(reach.values(), default=None)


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


def _is_weights(file: File) -> bool:
    return file.name.lower().endswith(_WEIGHTS) and not is_event_file(file)
