"""A log in two tables with the same column names: `train.csv` and `eval.csv`."""

from dataclasses import dataclass, replace
from itertools import accumulate

import polars as pl

from runlake.transforms.formats.sparse import Sparse
from runlake.transforms.kit.logs import TableFile
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Tags
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head

_PHASES = {"eval.csv": "eval", "train.csv": "train"}
"""A training begins with an evaluation, so that table gives the first start fingerprint."""


@dataclass(frozen=True)
class PhaseTables(TableFile):
    """Its tags are `train/<column>` and `eval/<column>`, in lower case. Either table may be missing."""

    path: str = ""

    def recognise(self, head: Head) -> bool:
        return head.name in _PHASES and super().recognise(head)

    def files_in(self, folder: Folder) -> list[File]:
        return [folder.files[name] for name in _PHASES if name in folder.files]

    def read(self, claim: Claim, files: list[File], tags: Tags) -> TableLog:
        rewards = Tags(mean_reward=[tag.partition("/")[2] for tag in tags.rewards])
        logs = {}
        for file in files:
            if name := next((name for name in _PHASES if name == file.name.lower()), None):
                log = TableFile.read(replace(self, path=name), claim, [file], rewards)
                if log.step_column:
                    logs[_PHASES[name]] = log
        return _one_below_another(logs) if logs else TableLog(files[0])


def _one_below_another(logs: dict[str, TableLog]) -> TableLog:
    first = next(iter(logs.values()))
    whole = TableLog(first.file, first.step_column, pl.concat([log.rows for log in logs.values()], how="diagonal"))
    starts = accumulate((log.rows.height for log in logs.values()), initial=0)
    for (phase, log), start in zip(logs.items(), starts, strict=False):
        for name, values in log.columns.items():
            rows = values.is_not_null().arg_true() + start
            whole.sparse[f"{phase}/{name.lower().replace(' ', '_')}"] = Sparse(rows, values.drop_nulls())
        whole.start_fingerprints += log.start_fingerprints
    durations = (log.duration_seconds for log in logs.values())
    whole.duration_seconds = max((seconds for seconds in durations if seconds is not None), default=None)
    return whole
