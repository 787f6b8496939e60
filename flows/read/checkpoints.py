"""A run's rows in `checkpoints`: those that its files list, and those that the trainer has pruned."""

import posixpath
from functools import partial
from typing import Any

from runlake.core import lockstep
from runlake.core.paths import relative
from runlake.flows.crawl.jobs import ReadJob
from runlake.flows.history.carry_over import Kept
from runlake.flows.history.identity import Match
from runlake.flows.history.kept_checkpoints import complete_checkpoints, pruned_checkpoints
from runlake.flows.history.losses import UNKNOWN_FILE, Losses
from runlake.flows.history.stored import StoredRows
from runlake.transforms import frames


@lockstep.step
def checkpoint_rows(
    job: ReadJob, match: Match, losses: Losses | None, stored: StoredRows, kept: Kept
) -> list[dict[str, Any]]:
    run_id, run, earlier = match
    lone = job.claim.lone
    from_run = partial(_from_source, relative(job.claim.location, job.source), lone)
    listed = [frames.checkpoint_record(run_id, save) | {"path": from_run(save.path)} for save in run.checkpoints]
    sizes = {relative(file.location, job.source): file.size for file in job.claim.files} if listed else {}
    for row in listed:
        row["bytes"] = sizes.get(str(row["path"])) if row["file_exists"] else None
    if not (earlier and losses and earlier.counts.get("checkpoints")):
        return listed

    from_earlier_source = partial(_from_source, relative(earlier.row["source"], job.source), lone)
    rows = frames.with_epoch_seconds(stored.rows("checkpoints", earlier.run_id)).iter_rows(named=True)
    before = [row | {"path": from_earlier_source(row["path"])} for row in rows]
    lost = losses.lost_log or (UNKNOWN_FILE if earlier.has_kept_rows else None)
    if lost and (restored := complete_checkpoints(listed, before, losses.has_news)):
        kept.rows[next(iter(kept.rows), lost)] += restored
    if job.changes[earlier.claim].untouched and not lost:  # then it is the reader that has changed its mind
        before = [row for row in before if row["remembered"]]
    taken = {from_run(path) for save in run.checkpoints for path in (save.path, *save.other_paths)}
    on_disk = {relative(file.location, job.source): file.size for file in job.claim.files}
    pruned = pruned_checkpoints(listed, before, taken, on_disk, run.started_at)
    return [row | {"run_id": run_id, "bytes": on_disk.get(row["path"])} for row in pruned] + listed


def _from_source(start: str, lone: bool, path: str | None) -> str | None:
    """Turn a path from the folder `start` into one from the source. A lone log is not where its paths start."""
    return path if path is None or lone else posixpath.normpath(posixpath.join(start, path))
