"""Scores as the arrays that rliable takes."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from runlake.core.errors import RunlakeError
from runlake.report.comparison.scoring import RunChoice, ScoredRun, Scoring
from runlake.report.selection import Filters
from runlake.report.words import counted, listed
from runlake.warehouse.catalog import Connection

_INCOMPARABLE_RUNS = """
    select run_id, case when environment is null then 'environment unknown' else 'self-play reward ranks nothing' end
    from internal.compared_runs
    where environment is null or self_play and $1::varchar is null
"""

Groups = dict[str, dict[str, list[ScoredRun]]]
"""The runs of each method in each environment."""


class ScoreMatrices(dict[str, NDArray[np.float64]]):
    """For each method, an array with a row for each run and a column for each environment."""

    environments: list[str]
    """The columns of every array, sorted by name."""
    run_ids: dict[str, list[list[str]]]
    """For each method, the run behind each score."""


def read_matrices(
    connection: Connection,
    filters: Filters,
    scoring: Scoring,
    normalised: bool,
    run_count: int | None,
) -> tuple[ScoreMatrices, list[str]]:
    """Also return sentences on the runs left out, and the caveats. A matrix with a hole is an error."""
    choice = RunChoice(connection, filters, scoring)
    for run_id, reason in connection.execute(_INCOMPARABLE_RUNS, [scoring.metric]).fetchall():
        choice.withdraw(run_id, reason)
    runs = choice.scored_runs(choice.offered)
    scores = {run.run_id: run.score for run in runs}
    if normalised:
        query = f"select run_id, normalised from {scoring.call('internal.normalised_scores', choice.offered)}"
        scores = dict(connection.execute(query).fetchall())
        level = [run_id for run_id, score in scores.items() if score is None]
        choice.leave_out(level, "all scores of the environment are equal, so they cannot be normalised")
    choice.require_a_run()

    groups: Groups = defaultdict(lambda: defaultdict(list))
    for run in sorted(runs, key=lambda run: (run.method, run.seed is None, run.seed, run.name, run.run_id)):
        if run.environment is not None and scores[run.run_id] is not None:
            groups[run.method][run.environment].append(run)
    matrices = ScoreMatrices()
    matrices.environments = sorted({environment for group in groups.values() for environment in group})
    matrices.run_ids = {}
    if faults := _holes(groups, matrices.environments, run_count):
        raise RunlakeError("\n".join([*faults, *choice.left_out()]))
    for method, group in groups.items():
        columns = [[run.run_id for run in group[environment][:run_count]] for environment in matrices.environments]
        matrices.run_ids[method] = [list(row) for row in zip(*columns, strict=True)]
        matrix = np.array([[scores[run_id] for run_id in row] for row in matrices.run_ids[method]], dtype=np.float64)
        matrices[method] = (1 - matrix if normalised else -matrix) if scoring.lower_is_better else matrix
    return matrices, [*choice.left_out(), *_caveats(connection, choice, scoring)]


def _caveats(connection: Connection, choice: RunChoice, scoring: Scoring) -> list[str]:
    """An array cannot hold them, and they may say that its scores are not comparable."""
    query = f"""
        select caveat, list(method || ' in ' || environment order by method, environment)
        from (select *, unnest(caveats) as caveat from {scoring.call("internal.method_scores", choice.offered)})
        group by caveat order by caveat
    """
    return [f"{listed(places, 3)}: {caveat}." for caveat, places in connection.execute(query).fetchall()]


def _holes(groups: Groups, environments: list[str], run_count: int | None) -> list[str]:
    """Say where a method lacks an environment, or lacks runs in one. Methods may differ in their number of runs."""
    absent, uneven = [], []
    for method, group in groups.items():
        counts = {environment: len(runs) for environment, runs in group.items()}
        wanted = run_count or max(counts.values())
        if lacking := [environment for environment in environments if environment not in group]:
            absent.append(f"{method} has no run in {listed(lacking, 5)}.")
        if short := [f"{count} in {environment}" for environment, count in counts.items() if count < wanted]:
            uneven.append(f"{method} needs {counted(wanted, 'run')} in each environment, and has {listed(short, 5)}.")
    if absent:
        return [*absent[:10], "Every method needs every environment. Choose with environment=, algorithm= or where=."]
    if uneven:
        fewest = min(len(runs) for group in groups.values() for runs in group.values())
        return [*uneven[:10], f"run_count={fewest} takes that many runs of each, those with the lowest seeds."]
    return []
