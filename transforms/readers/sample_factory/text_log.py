"""`sf_log.txt`: the mean rewards that were printed, and the total that closes a training. No text is kept."""

import re
from dataclasses import dataclass, field
from datetime import tzinfo

import polars as pl

from runlake.transforms.formats.text import finished_lines, read_text
from runlake.transforms.kit.launches import label_launches
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.model.files import File
from runlake.transforms.readers.joyrl.clock import LocalClock

NAME = "sf_log.txt"
REWARD = "reward/reward"
LINE_START = re.compile(r"^\[(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3})\]\[\d+\] ", re.MULTILINE)
_LINE = re.compile(
    LINE_START.pattern
    + r"(?:Saving configuration to .*?([^/\\\n]+)[/\\]\w+\.json"
    + r"|Fps is .*Total num frames: (\d+)\."
    + r"|Avg episode reward: \[(.*)\]"
    + r"|Collected \{(.+)\})",
    re.MULTILINE,
)
_PARTS = dict.fromkeys(("time", "experiment", "frames", "rewards", "totals"), pl.String)


@dataclass
class TextLog:
    file: File
    start_fingerprints: list[str] = field(default_factory=list)
    lines: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The parts of the lines that tell of this experiment's trainings, and the number of each one's `start`."""

    def closing_total(self, policy: int) -> int | None:
        """Return the frames that a policy had when the last training ended, unless that was killed or goes on."""
        if self.lines.is_empty():
            return None
        totals = self.lines.filter(pl.any_horizontal(pl.col("rewards", "totals").is_not_null()))["totals"].tail(1)
        counts = totals.str.extract(rf"\b{policy}: (\d+)").cast(pl.Int64, strict=False)
        return counts[0] if len(counts) else None

    def curve(self, policy: int, policies: int, zone: tzinfo | None) -> TableLog:
        """Return a policy's mean rewards. Each belongs to the count of all policies' frames before it."""
        if self.lines.is_empty():
            return TableLog(self.file)
        points = self.lines.select(
            "start",
            step=pl.col("frames").cast(pl.Int64, strict=False).forward_fill().over("start") // policies,
            value=pl.col("rewards").str.extract(rf"\({policy}, '([^']+)'\)").cast(pl.Float64, strict=False),
            local=pl.col("time").str.to_datetime("%F %T,%3f", strict=False).dt.epoch("ms") / 1000,
        ).drop_nulls(["step", "value"])
        if points.is_empty():
            return TableLog(self.file)
        points = label_launches(points, launch="start", resumes_latest=True)
        log = TableLog(self.file, "frames", points.select("step", "launch", "superseded"), {REWARD: points["value"]})
        spans = points.filter(~pl.col("superseded")).group_by("launch").agg(pl.max("local") - pl.min("local"))
        log.duration_seconds = round(float(spans["local"].sum()), 3)
        if zone is not None:
            times = pl.Series("logged_at", LocalClock(zone).epochs(points["local"].to_numpy()), nan_to_null=True)
            log.rows = log.rows.hstack([times])
            log.started_at, log.ended_at = log.extent(times)
        return log


def read_text_log(file: File, experiment: str | None) -> TextLog:
    """In a notebook the log goes on to gather other experiments, and may get each line twice. Those are left out."""
    text = finished_lines(file, read_text(file) or "")
    first = LINE_START.search(text)
    if first is None:
        return TextLog(file)
    lines = pl.DataFrame(_LINE.findall(text), _PARTS, orient="row").unique(maintain_order=True)
    lines = lines.select(pl.all().replace("", None))
    # The first name may be another than the settings', where a folder was copied and resumed.
    own = [*lines["experiment"].drop_nulls().head(1), experiment or ""]
    lines = lines.with_columns(start=pl.col("experiment").is_not_null().cum_sum())
    lines = lines.filter(pl.col("experiment").forward_fill().is_in(own).fill_null(True))
    return TextLog(file, [f"log:{first[1]}"], lines)
