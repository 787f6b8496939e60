"""What a comparison scores, and which of the chosen runs it can use."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from runlake.core.errors import RunlakeError
from runlake.report.selection import Filters, check_metric, select_runs
from runlake.report.words import counted, listed
from runlake.warehouse.catalog import Connection, literal

SCORED = "runlake_scored_runs"
"""A temporary table. Planning the scores takes longer than all that is done with them, so they are made once."""

_UNUSABLE_RUNS = """
    select run_id, internal.left_out_text(replace(code, '_of', ''))
    from (select run_id, internal.exclusion(mode, duplicate_of, source_state, part_of) as code from runs)
    where code is not null
    union all
    select member.run_id, 'unfinished, with only one or two points' from internal.scored_runs
    where internal.has_barely_begun(member.status, point_count)
"""


class NoScoreError(RunlakeError):
    def __init__(self, message: str, reasons: dict[str, str]) -> None:
        super().__init__(message)
        self.reasons = reasons


class Scoring(NamedTuple):
    phase: str = "train"
    metric: str | None = None
    budget: float | str | None = None
    group_by: str = "variant"
    lower_is_better: bool = False

    def arguments(self, run_ids: Collection[str] | None) -> str:
        """Return the arguments of `scores` as SQL. None is for all runs."""
        choices = ", ".join(map(literal, (self.phase, self.metric, self.budget, self.group_by)))
        return f"{choices}, {literal(None if run_ids is None else sorted(run_ids))}::varchar[]"

    def call(self, macro: str, run_ids: Collection[str]) -> str:
        """Return the SQL that calls a macro with the arguments of `scores`."""
        return f"{macro}({self.arguments(run_ids)})"


class ScoredRun(NamedTuple):
    run_id: str
    name: str
    environment: str | None
    method: str
    score: float | None
    seed: int | None
    budget: float | None
    unit: str | None
    left_out: str | None


class RunChoice:
    """The runs that pass the filters, less those that are left out. Each of those is kept with its reason."""

    def __init__(self, connection: Connection, filters: Filters, scoring: Scoring) -> None:
        if scoring.metric is not None:
            check_metric(connection, scoring.metric)
        self._connection, self._scoring = connection, scoring
        self._names = {run.run_id: run.name for run in select_runs(connection, filters)}
        self.reasons: dict[str, str] = {}
        self.offered = set(self._names)
        """What the macros are given. Runs that turn out to have no score stay in it, for the sake of the caveats."""
        for run_id, reason in connection.execute(_UNUSABLE_RUNS).fetchall():
            self.withdraw(run_id, reason)

    def withdraw(self, run_id: str, reason: str) -> None:
        self.offered.discard(run_id)
        self.leave_out([run_id], reason)

    def leave_out(self, run_ids: Collection[str], reason: str) -> None:
        for run_id in run_ids:
            if run_id in self._names:
                self.reasons.setdefault(run_id, reason)

    def scored_runs(self, run_ids: Collection[str]) -> list[ScoredRun]:
        """Score these runs into the table SCORED. Those that get no score are left out."""
        scores = self._scoring.call("internal.method_runs", run_ids)
        self._connection.execute(f"create or replace temp table {SCORED} as from {scores}")
        query = f"""
            select
                member.run_id, member.name, member.environment, method, case when counts then final_reward end,
                member.seed, applied, budget_unit,
                internal.left_out_text(left_out, subject := {literal(self._scoring.metric)})
            from {SCORED}
            order by member.environment, method, member.name, member.run_id
        """
        runs = [ScoredRun(*row) for row in self._connection.execute(query).fetchall()]
        for run in runs:
            if run.score is None:
                self.leave_out([run.run_id], run.left_out or "no score")
        self.leave_out(set(run_ids) - {run.run_id for run in runs}, "no reward logged")
        return [run for run in runs if run.score is not None]

    def require_a_run(self) -> None:
        if len(self.reasons) == len(self._names):
            raise NoScoreError("\n".join(["No run has a score to compare.", *self.left_out()]), self.reasons)

    def left_out(self) -> list[str]:
        """Return a sentence for each reason."""
        names = defaultdict(list)
        for run_id, name in self._names.items():
            if run_id in self.reasons:
                names[self.reasons[run_id]].append(name)
        return [
            f"Leaves out {counted(len(named), 'run')} ({reason}): {listed(named, 5)}."
            for reason, named in sorted(names.items())
        ]
