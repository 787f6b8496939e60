"""Which parts hold which runs.

A new part comes with a list of its runs. The lists move to a table of the state, so that the manifest, which every
query parses, does not grow with the runs. A part then says only how many it holds, and in which file they are listed.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import polars as pl

from runlake.warehouse.snapshot.parquet import write_state_part
from runlake.warehouse.snapshot.store import STATE_HOLDINGS, Part

FILE_ROWS = 1 << 16
"""Lists are written together once they name this many runs."""
_MERGE_AT = 4


class Holdings:
    def __init__(self, files: Iterable[Part] = (), folder: Path = Path()) -> None:
        """`files` are the sound parts of the table, in the snapshot at `folder`."""
        self._files = {file.name: file for file in files}
        self._paths = {name: folder / file.path for name, file in self._files.items()}
        self._hashed: dict[str, pl.DataFrame] = {}

    def knows(self, part: Part) -> bool:
        return part.listed_in is None or part.listed_in in self._files

    def runs_of(self, part: Part) -> list[str]:
        if part.listed_in is None:
            return part.runs
        return self._scan(part.listed_in).filter(part=part.name).collect()["run_id"].to_list()

    def among(self, parts: Sequence[Part], run_ids: Collection[str]) -> list[Part]:
        """Return the parts that hold any of these runs, each listing only those."""
        if not run_ids:
            return []
        wanted = set(run_ids)
        listed: dict[str, list[str]] = {}
        if files := {part.listed_in for part in parts if part.listed_in}:
            ids = pl.DataFrame({"run_id": list(wanted)}).with_columns(hash=pl.col("run_id").hash())
            found = pl.concat(map(self._hashes, files)).filter(pl.col("hash").is_in(ids["hash"].implode()))
            listed = dict(found.join(ids, on="hash").group_by("part").agg("run_id").iter_rows())
        held = ((part, listed.get(part.name) if part.listed_in else wanted.intersection(part.runs)) for part in parts)
        return [part._replace(runs=sorted(runs)) for part, runs in held if runs]

    def move_lists(self, parts: Sequence[Part], staging: Path, at_least: int = 1) -> list[Part]:
        """Write down the parts' lists, if they name so many runs. That of a single run, as a segment's is, stays."""
        moving = [part for part in parts if len(part.runs) > 1]
        if sum(len(part.runs) for part in moving) < at_least:
            return list(parts)
        lists = pl.DataFrame({"part": [part.name for part in moving], "run_id": [part.runs for part in moving]})
        file = write_state_part(staging, STATE_HOLDINGS, lists.explode("run_id").to_arrow())
        self._files[file.name], self._paths[file.name] = file, staging / file.name
        return [
            part._replace(runs=[], listed_in=file.name, listed_runs=len(part.runs)) if len(part.runs) > 1 else part
            for part in parts
        ]

    def settle(self, parts: Sequence[Part], staging: Path) -> list[Part]:
        """Return the parts of the next snapshot without their lists, and after them the files that have the lists."""
        in_use: Counter[str] = Counter()
        for part in parts:
            if part.listed_in:
                in_use[part.listed_in] += part.listed_runs
        small = {name for name, rows in in_use.items() if rows < FILE_ROWS // 4}
        stale = {name for name, rows in in_use.items() if rows < self._files[name].rows // 4}
        stale |= small if len(small) >= _MERGE_AT else set()
        settled = [part for part in parts if part.listed_in not in stale]
        for name in sorted(stale):
            lists = dict(self._scan(name).group_by("part").agg("run_id").collect().iter_rows())
            settled += [with_runs(part, lists[part.name]) for part in parts if part.listed_in == name]
            settled = self.move_lists(settled, staging, FILE_ROWS)
        by_name = {part.name: part for part in self.move_lists(settled, staging)}
        files = sorted({part.listed_in for part in by_name.values() if part.listed_in})
        return [by_name[part.name] for part in parts] + [self._files[name] for name in files]

    def _hashes(self, name: str) -> pl.DataFrame:
        """Twelve bytes for each run of each part, so that many batches can ask."""
        if name not in self._hashed:
            columns = pl.col("part").cast(pl.Categorical), pl.col("run_id").hash().alias("hash")
            self._hashed[name] = self._scan(name).select(columns).collect()
        return self._hashed[name]

    def _scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(self._paths[name], glob=False, hive_partitioning=False)


def with_runs(part: Part, runs: list[str]) -> Part:
    return part._replace(runs=runs, listed_in=None, listed_runs=0)


def with_runs_from_rows(part: Part, folder: Path) -> Part:
    """For a part whose list is damaged."""
    rows = pl.scan_parquet(folder / part.path, glob=False, hive_partitioning=False)
    return with_runs(part, rows.select("run_id").unique().collect()["run_id"].sort().to_list())
