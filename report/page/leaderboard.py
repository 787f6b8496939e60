"""What `runlake compare` says, with the runs behind each row."""

from runlake.report.comparison.notes import score_definition, with_budget_caveats
from runlake.report.comparison.results import MethodResult, compare_methods
from runlake.report.comparison.scoring import NoScoreError, Scoring
from runlake.report.runs.details import Record
from runlake.report.selection import Filters
from runlake.warehouse.catalog import Connection

_NO_SCORES: Record = {"means": [], "aggregates": [], "reasons": {}, "definition": ""}


def leaderboard(connection: Connection, scoring: Scoring, where: str | None = None) -> Record:
    if not connection.execute("from runs limit 1").fetchall():
        return _NO_SCORES
    try:
        comparison = compare_methods(connection, Filters(where=where), scoring)
    except NoScoreError as error:
        return _NO_SCORES | {"reasons": error.reasons}
    return {
        "means": [_row(mean) for mean in with_budget_caveats(comparison.means)],
        "aggregates": [_row(aggregate) for aggregate in comparison.aggregates],
        "reasons": comparison.reasons,
        "definition": score_definition(comparison),
    }


def _row(result: MethodResult) -> Record:
    row = result._asdict()
    basis = row.pop("basis")
    return row | (basis._asdict() if basis else {})
