"""All that the live page can ask. Arguments are typed values: none is SQL, and none is a path."""

from typing import Annotated, Any, Literal

import msgspec

from runlake.core.errors import RunlakeError
from runlake.report.comparison.scoring import Scoring
from runlake.report.page import groups, listing
from runlake.report.page.leaderboard import leaderboard
from runlake.report.page.series import Axis, Window, series_of_runs
from runlake.report.runs.naming import among, with_pieces
from runlake.report.selection import all_runs
from runlake.warehouse.catalog import Connection

MOST_POINTS = 1000
"""Of one run in one answer. A narrower window gives the points between."""

RunIds = Annotated[list[str], msgspec.Meta(min_length=1)]
Quantity = Annotated[str, msgspec.Meta(pattern=r"^(train$|eval$|test$|tag:)")]


class Question(msgspec.Struct, tag_field="ask", forbid_unknown_fields=True):
    def answer(self, connection: Connection) -> Any:
        raise NotImplementedError


class AskRuns(Question, tag="runs"):
    def answer(self, connection: Connection) -> Any:
        return listing.list_runs(connection)


class AskTags(Question, tag="tags"):
    def answer(self, connection: Connection) -> Any:
        return listing.list_tags(connection)


class AskKeys(Question, tag="keys"):
    def answer(self, connection: Connection) -> Any:
        return groups.grouping_keys(connection)


class AskFindings(Question, tag="findings"):
    def answer(self, connection: Connection) -> Any:
        return listing.list_findings(connection)


class OfAnEnvironment(Question):
    """Without `environment`, it covers all runs. null is the unknown environment."""

    environment: str | msgspec.UnsetType | None = msgspec.UNSET

    def run_ids(self, connection: Connection) -> list[str] | None:
        if self.environment is msgspec.UNSET:
            return None
        return [run.run_id for run in all_runs(connection) if run.environment == self.environment]


class AskHistory(OfAnEnvironment, tag="history"):
    def answer(self, connection: Connection) -> Any:
        run_ids = self.run_ids(connection)
        return [] if run_ids == [] else listing.list_history(connection, run_ids)


class AskSettings(OfAnEnvironment, tag="settings"):
    def answer(self, connection: Connection) -> Any:
        run_ids = self.run_ids(connection)
        return [] if run_ids == [] else listing.differing_settings(connection, run_ids)


class AskDetails(Question, tag="details"):
    run: str

    def answer(self, connection: Connection) -> Any:
        return listing.list_details(connection, [self.run])


class AskCheckpoints(Question, tag="checkpoints"):
    run: str

    def answer(self, connection: Connection) -> Any:
        return listing.list_checkpoints(connection, with_pieces(connection, [self.run]))


class AskSeries(Question, tag="series"):
    runs: RunIds
    quantity: Quantity
    window: Window | None = None

    def answer(self, connection: Connection) -> Any:
        return series_of_runs(connection, self.runs, self.quantity, MOST_POINTS, self.window)


class AskGroups(Question, tag="groups"):
    group_by: str

    def answer(self, connection: Connection) -> Any:
        return groups.list_groups(connection, self.group_by)


class AskMeans(Question, tag="means"):
    group_by: str
    runs: RunIds
    quantity: Quantity
    axis: Axis

    def answer(self, connection: Connection) -> Any:
        wanted = set(self.runs)
        runs = [run for run in all_runs(connection) if run.run_id in wanted]
        return groups.mean_curves(connection, self.group_by, self.quantity, self.axis, runs) if runs else []


class AskLeaderboard(Question, tag="leaderboard"):
    phase: Literal["train", "eval"] = "train"
    metric: str | None = None
    budget: Annotated[float, msgspec.Meta(gt=0)] | Literal["common"] | None = None
    group_by: str = "variant"
    lower_is_better: bool = False
    runs: RunIds | None = None

    def answer(self, connection: Connection) -> Any:
        scoring = Scoring(self.phase, self.metric, self.budget, self.group_by, self.lower_is_better)
        return leaderboard(connection, scoring, among(self.runs) if self.runs else None)


_AnyQuestion = (
    AskRuns | AskTags | AskKeys | AskFindings | AskHistory | AskSettings | AskDetails | AskCheckpoints | AskSeries
    | AskGroups | AskMeans | AskLeaderboard
)  # fmt: skip
_DECODER: msgspec.json.Decoder[Question] = msgspec.json.Decoder(_AnyQuestion)


def read_question(text: bytes) -> Question:
    try:
        return _DECODER.decode(text)
    except msgspec.DecodeError as error:
        raise RunlakeError(f"This is no question that the page asks: {error}") from error
