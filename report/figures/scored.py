"""What the figures of scores share: which runs are scored and how, and the words for it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from runlake.core.errors import RunlakeError
from runlake.report.comparison.scoring import Scoring
from runlake.report.curves import Choices
from runlake.report.estimates import RunInFigure, read_scored_runs
from runlake.report.figures.chart import Chart, Panel
from runlake.report.figures.notes import budget_phrase, left_out_sentence
from runlake.report.figures.options import Options
from runlake.report.selection import Filters, select_runs
from runlake.report.words import counted, listed
from runlake.warehouse.catalog import Connection

NO_SCALE = "normalising needs different scores in a known environment"


class Scored:
    def __init__(self, connection: Connection, options: Options, filters: Filters) -> None:
        """With no phase chosen, evaluations are scored if no run has a score in training."""
        run_ids = [run.run_id for run in select_runs(connection, filters)]
        self.run_ids = run_ids if any(filters) else None
        self.scoring = Scoring(
            options.phase or "train", options.metric, options.budget, options.group_by or "algorithm"
        )
        self.runs = read_scored_runs(connection, self.arguments)
        if not _counting(self.runs) and not (options.phase or options.metric):
            evaluations = self.scoring._replace(phase="eval")
            if _counting(evaluated := read_scored_runs(connection, evaluations.arguments(self.run_ids))):
                self.scoring, self.runs = evaluations, evaluated
        if not _counting(self.runs):
            raise self.nothing_to_plot("no run has a score")

    @property
    def arguments(self) -> str:
        return self.scoring.arguments(self.run_ids)

    @property
    def quantity(self) -> str:
        return Choices(phase=self.scoring.phase, metric=self.scoring.metric).quantity

    @property
    def definition(self) -> str:
        quantity = self.scoring.metric or self.quantity.lower()
        budget = budget_phrase(self.scoring.budget, "steps")
        direction = " Higher counts as better." if self.scoring.metric else ""
        return f"Score: mean {quantity} over a run's last tenth{budget}.{direction}"

    @property
    def extent(self) -> str:
        runs = _counting(self.runs)
        sizes = Counter((run.environment, run.method) for run in runs).values()
        each = f"{min(sizes)}" if min(sizes) == max(sizes) else f"{min(sizes)} to {max(sizes)}"
        environments = counted(len({run.environment for run in runs}), "environment")
        return f"{counted(len(runs), 'run')} in {environments} ({each} per method and environment)."

    def keep_environments(self, names: Collection[str]) -> None:
        """From now on, the notes count and name only the runs of these."""
        self.runs = [run for run in self.runs if (run.environment or "Unknown environment") in names]

    def nothing_to_plot(self, why: str) -> RunlakeError:
        return RunlakeError("\n".join([f"Nothing to plot: {why}.", *self._left_out(10)]))

    def chart(self, panels: Sequence[Panel], marks: str, omitted: Sequence[str] = (), **traits: bool) -> Chart:
        """`marks` says what the marks mean, and `omitted` what is left out besides runs with no score."""
        explanation = f"{marks} {self.definition} {self.extent}"
        notes, remarks = [*self._left_out(2), *omitted], [*self._left_out(10), *omitted]
        return Chart(panels, self.scoring.group_by, explanation, notes, remarks, **traits)

    def without(self, methods: Iterable[str], why: str) -> list[str]:
        """Return a sentence on the methods that have scores but are not among these, if there are any."""
        absent = sorted({run.method for run in _counting(self.runs)} - set(methods))
        return [f"Not shown ({why}): {listed(absent, 5)}"] if absent else []

    def _left_out(self, most: int) -> list[str]:
        names = defaultdict(list)
        for run in self.runs:
            if run.left_out:
                names[run.left_out].append(run.name)
        return [left_out_sentence(reason, group, most) for reason, group in names.items()]


def _counting(runs: Sequence[RunInFigure]) -> list[RunInFigure]:
    return [run for run in runs if run.left_out is None]
