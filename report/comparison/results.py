"""Each method's score in each environment, how it stands against the best, and its aggregate."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from runlake.report.comparison.scoring import SCORED, RunChoice, ScoredRun, Scoring
from runlake.report.selection import Filters
from runlake.warehouse.catalog import Connection, literal

LEVEL = 0.05
Standing = Literal["best", "tied", "worse", "untested", "unranked"]


class Basis(NamedTuple):
    """What else is known of the runs behind a mean."""

    run_ids: list[str]
    iqm: float
    steps_min: int | None
    steps_max: int | None
    elo: float | None


class MethodResult(NamedTuple):
    """A mean in one environment, or the IQM of the normalised scores in all.

    `standing` is None for an IQM, and for a method with no rival. `p_holm` is of the test against the best.
    """

    environment: str | None
    method: str
    statistic: Literal["mean", "iqm"]
    value: float | None
    ci_low: float | None
    ci_high: float | None
    run_count: int
    standing: Standing | None = None
    p_holm: float | None = None
    budget: float | None = None
    unit: str | None = None
    environment_count: int = 1
    caveats: Sequence[str] = ()
    basis: Basis | None = None

    def row(self) -> tuple[object, ...]:
        return (*self[:-2], "; ".join(self.caveats) or None)


COLUMNS: dict[str, type] = {
    "environment": str, "method": str, "statistic": str, "value": float, "ci_low": float, "ci_high": float,
    "run_count": int, "standing": str, "p_holm": float, "budget": float, "unit": str, "environment_count": int,
    "caveat": str,
}  # fmt: skip


class Comparison(NamedTuple):
    scoring: Scoring
    means: list[MethodResult]
    """By environment, best first."""
    aggregates: list[MethodResult]
    left_out: list[str]
    reasons: Mapping[str, str] = {}
    """Why each run that is left out is, by its id."""

    def rows(self) -> list[tuple[object, ...]]:
        return [result.row() for result in (*self.means, *self.aggregates)]


def compare_methods(connection: Connection, filters: Filters, scoring: Scoring) -> Comparison:
    choice = RunChoice(connection, filters, scoring)
    given = choice.offered
    runs = choice.scored_runs(given)
    choice.require_a_run()
    means = _means(connection, given, runs)
    unranked = [mean for mean in means if mean.standing == "unranked"]
    means = [mean for mean in means if mean.standing is None]
    if unranked:
        groups = {(mean.environment, mean.method) for mean in unranked}
        given = given - {run.run_id for run in runs if (run.environment, run.method) in groups}
        if means:  # again, since the unranked runs must set neither the common budget nor the caveats
            means = _means(connection, given, choice.scored_runs(given))
    means = _ranked(means, _tests(connection, means), scoring.lower_is_better)
    spans = Counter(mean.method for mean in means if mean.environment is not None)
    has_aggregate = max(spans.values(), default=0) > 1
    return Comparison(
        scoring,
        sorted(means + unranked, key=lambda mean: (mean.environment is None, mean.environment)),
        _aggregates(connection, scoring, given) if has_aggregate else [],
        choice.left_out(),
        choice.reasons,
    )


def _means(connection: Connection, run_ids: Collection[str], runs: Sequence[ScoredRun]) -> list[MethodResult]:
    members = defaultdict(list)
    for run in runs:
        members[run.environment, run.method].append(run)
    query = f"""
        select environment, method, 'mean', reward_mean, ci_low, ci_high, run_count,
               case when self_play or barely_begun then 'unranked' end,
               caveats, reward_iqm, steps_min, steps_max, elo
        from internal.group_scores('{SCORED}', {literal(sorted(run_ids))}::varchar[])
        order by elo desc nulls last, method
    """
    means = []
    for *numbers, caveats, iqm, steps_min, steps_max, elo in connection.execute(query).fetchall():
        mean = MethodResult(*numbers)
        own = members[mean.environment, mean.method]
        basis = Basis([run.run_id for run in own], iqm, steps_min, steps_max, elo)
        means.append(mean._replace(budget=own[0].budget, unit=own[0].unit, caveats=caveats, basis=basis))
    return means


Tests = dict[tuple[str | None, str, str], float | None]


def _tests(connection: Connection, means: Sequence[MethodResult]) -> Tests:
    """Return the tested pairs. A test needs two methods of an environment with several runs each."""
    repeated = Counter(mean.environment for mean in means if mean.run_count > 1)
    if max(repeated.values(), default=0) < 2:
        return {}
    query = f"""
        select environment, method, baseline, p_holm from internal.tested_pairs('{SCORED}')
        where p_holm is not null
    """
    return {
        (environment, method, baseline): p for environment, method, baseline, p in connection.execute(query).fetchall()
    }


def _ranked(means: Sequence[MethodResult], tests: Tests, lower_is_better: bool) -> list[MethodResult]:
    """Of equal means, the one with most runs is what the others are tested against."""
    sign = 1 if lower_is_better else -1
    by_environment = defaultdict(list)
    for mean in sorted(means, key=lambda mean: (sign * (mean.value or 0), -mean.run_count, mean.method)):
        by_environment[mean.environment].append(mean)
    ranked = []
    for best, *others in by_environment.values():
        ranked.append(best._replace(standing="best") if others else best)
        for mean in others:
            p = tests.get((mean.environment, mean.method, best.method))
            ranked.append(mean._replace(standing=_standing(p, mean.value == best.value), p_holm=p))
    return ranked


def _standing(p: float | None, equals_best: bool) -> Standing:
    if p is None:
        return "untested"
    if equals_best:
        return "best"
    return "worse" if p < LEVEL else "tied"


def _aggregates(connection: Connection, scoring: Scoring, run_ids: Collection[str]) -> list[MethodResult]:
    query = f"""
        with scaled as materialized (
            from internal.scaled_strata('{SCORED}', {literal(scoring.metric)}, {literal(sorted(run_ids))}::varchar[])
        )
        select null, method, statistic, value, ci_low, ci_high, run_count, environment_count, caveat
        from internal.aggregates('scaled')
        where statistic = 'iqm' and environment_count > 1
        order by environment_count desc, value {"asc" if scoring.lower_is_better else "desc"}, method
    """
    return [
        MethodResult(*numbers)._replace(environment_count=count, caveats=caveat.split("; ") if caveat else ())
        for *numbers, count, caveat in connection.execute(query).fetchall()
    ]
