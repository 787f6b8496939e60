"""What is kept of the claims that were read, for the ingest's result and its advice. It holds no record of a run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from runlake.flows.history.records import ProblemRow, RunRecord, count_errors
from runlake.flows.history.tags import successors
from runlake.flows.history.update import Outcome

TOLD = pl.Schema({"run_id": pl.String(), "reward_candidates": pl.List(pl.String)})


@dataclass
class Tally:
    claims: int = 0
    frameworks: Counter[str] = field(default_factory=Counter)
    failed: int = 0
    of_runs: list[ProblemRow] = field(default_factory=list)
    of_claims: list[ProblemRow] = field(default_factory=list)
    retired: list[RunRecord] = field(default_factory=list)
    successors: dict[str, list[str]] = field(default_factory=dict)
    """For each id that has left its claim, the runs that take its place."""
    told: list[pl.DataFrame] = field(default_factory=list)
    """The runs that advice may speak of. One that is running is spoken of when it is new, and when it ends."""

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], removed: Sequence[RunRecord]) -> Self:
        read = [record for outcome in outcomes for record in outcome.runs]
        earlier = {run_id for outcome in outcomes for run_id in outcome.earlier}
        retired = {run_id for outcome in outcomes for run_id, fate in outcome.fates.items() if fate == "retired"}
        candidates = {run_id: tags for outcome in outcomes for run_id, tags in outcome.reward_candidates.items()}
        with_results = (run for run in read if run.result_rows)
        told = [run.run_id for run in with_results if run.row["status"] != "running" or run.run_id not in earlier]
        by_id = {record.run_id: record for record in removed}
        heirs: dict[str, list[str]] = {}
        for outcome in outcomes:
            left = (by_id.keys() & outcome.earlier).difference(record.run_id for record in outcome.runs)
            heirs |= successors([by_id[run_id] for run_id in left], outcome.runs)
        return cls(
            claims=len(outcomes),
            frameworks=Counter(record.row["framework"] for record in read),
            failed=sum(record.has_errors for record in read)
            + sum(count_errors(outcome.claim.problems) > 0 for outcome in outcomes),
            of_runs=[problem for record in read for problem in record.problems],
            of_claims=[problem for outcome in outcomes for problem in outcome.claim.problems],
            retired=[record for record in removed if record.run_id in retired],
            successors=heirs,
            told=[pl.DataFrame({"run_id": told, "reward_candidates": list(map(candidates.get, told))}, TOLD)],
        )

    def add(self, later: Self) -> None:
        self.claims += later.claims
        self.frameworks += later.frameworks
        self.failed += later.failed
        self.of_runs += later.of_runs
        self.of_claims += later.of_claims
        self.retired += later.retired
        self.successors |= later.successors
        self.told += later.told
