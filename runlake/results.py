"""The Python functions that make a results section. Imports wait until they are needed."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from runlake.api import Location
from runlake.core.errors import RunlakeError

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from runlake.report.comparison.matrix import ScoreMatrices
    from runlake.report.selection import Filters

Names = str | Iterable[str]


def _warn(sentence: str) -> None:
    warnings.warn(sentence, stacklevel=3)


def _filters(environment: Names, algorithm: Names, run: Names, where: str | None) -> "Filters":
    from runlake.report.selection import Filters

    environments, algorithms, runs = ([n] if isinstance(n, str) else list(n) for n in (environment, algorithm, run))
    return Filters(environments, algorithms, runs, where)


def plot(
    warehouse: Location | None = None,
    *,
    kind: str = "curves",
    environment: Names = (),
    algorithm: Names = (),
    run: Names = (),
    where: str | None = None,
    phase: str | None = None,
    metric: str | None = None,
    budget: float | str | None = None,
    group_by: str | None = None,
    axis: str | None = None,
    bin_width: float | None = None,
    smooth: int | None = None,
    band: str | None = None,
    setting: str | None = None,
    baseline: str | None = None,
    top: int | None = None,
    title: str | None = None,
    width: float | None = None,
    columns: int | None = None,
    notes: bool = True,
    style: str | None = None,
    output: Location | None = None,
    ax: "Axes | Iterable[Axes] | None" = None,
    config: Location | None = None,
    snapshot: str | None = None,
    warn: Callable[[str], None] = _warn,
) -> "Figure":
    """Return a matplotlib figure, and write it to `output` if given. The options are those of `runlake plot`.

    With `ax`, which needs one Axes for each panel, it draws there in the current style and returns their figure.
    `warn` gets what the command would print: the runs left out, and the notes if the figure has none.
    """
    from runlake.core.config import find_warehouse
    from runlake.report.figures.options import Options
    from runlake.report.output import require
    from runlake.warehouse import catalog
    from runlake.warehouse.snapshot.source import Source

    options = Options(
        kind=kind, phase=phase, metric=metric, budget=budget, group_by=group_by, axis=axis, bin_width=bin_width,
        smooth=smooth, band=band, setting=setting, baseline=baseline, top=top, title=title, width=width,
        columns=columns, notes=notes, style=style,
    )  # fmt: skip
    if ax is not None and output is not None:
        raise RunlakeError("With ax, the figure is yours to save: output does not apply.")
    require("matplotlib")
    from runlake.report.figures.plot import draw_into, make_figure

    filters = _filters(environment, algorithm, run, where)
    read = Source(find_warehouse(warehouse, config), snapshot, warn).snapshot_for_todays_views()
    with catalog.connect(read) as connection:
        if ax is None:
            figure, remarks = make_figure(connection, read.id, options, filters, Path(output) if output else None)
        else:
            figure, remarks = draw_into(connection, options, filters, ax)
    for remark in remarks:
        warn(remark)
    return figure


def compare(
    warehouse: Location | None = None,
    *,
    environment: Names = (),
    algorithm: Names = (),
    run: Names = (),
    where: str | None = None,
    phase: str | None = None,
    metric: str | None = None,
    budget: float | str | None = None,
    group_by: str | None = None,
    lower_is_better: bool = False,
    format: str | None = None,
    width: float | None = None,
    config: Location | None = None,
    snapshot: str | None = None,
    warn: Callable[[str], None] = _warn,
) -> "pl.DataFrame | None":
    """Return the rows of `runlake compare --format csv`, whose options these are. Runs left out go to `warn`.

    A row whose `statistic` is mean is one method in one environment. One whose `statistic` is iqm is its aggregate.
    With `format`, the table is printed as by the command, and nothing is returned.
    """
    from runlake.core.config import find_warehouse
    from runlake.report.comparison.printing import BARE_FORMS, FORMS, print_comparison
    from runlake.report.comparison.results import COLUMNS, compare_methods
    from runlake.report.comparison.scoring import Scoring
    from runlake.warehouse.snapshot.source import Source

    if format not in (None, *FORMS):
        raise RunlakeError(f"format must be one of {', '.join(FORMS)}, not {format!r}.")
    if width is not None and not (format == "latex" and 2 <= width <= 40):
        raise RunlakeError("width applies only to the format latex, and is in inches, from 2 to 40.")
    scoring = Scoring(phase or "train", metric, budget, group_by or "variant", lower_is_better)
    with Source(find_warehouse(warehouse, config), snapshot, warn).connect() as connection:
        comparison = compare_methods(connection, _filters(environment, algorithm, run, where), scoring)
    for sentence in comparison.left_out if format in (None, *BARE_FORMS) else ():
        warn(sentence)
    if format:
        print_comparison(comparison, format, width)
        return None
    import polars as pl

    return pl.DataFrame(comparison.rows(), schema=COLUMNS, orient="row")


def score_matrix(
    warehouse: Location | None = None,
    *,
    environment: Names = (),
    algorithm: Names = (),
    run: Names = (),
    where: str | None = None,
    phase: str | None = None,
    metric: str | None = None,
    budget: float | str | None = None,
    group_by: str | None = None,
    lower_is_better: bool = False,
    normalised: bool = True,
    run_count: int | None = None,
    config: Location | None = None,
    snapshot: str | None = None,
) -> "ScoreMatrices":
    """Return what rliable takes: a dict from each method to an array of runs by environments.

    Its `environments` names the columns, and its `run_ids` the runs. A method that lacks an environment is an error. So
    is one with more runs in one than in another, unless `run_count` says how many to take, lowest seeds first.
    With `lower_is_better` the scores are turned round, since rliable takes higher for better.
    """
    from runlake.core.config import find_warehouse
    from runlake.report.comparison.matrix import read_matrices
    from runlake.report.comparison.scoring import Scoring
    from runlake.warehouse.snapshot.source import Source

    if run_count is not None and run_count < 1:
        raise ValueError("run_count must be 1 or more")
    scoring = Scoring(phase or "train", metric, budget, group_by or "algorithm", lower_is_better)
    filters = _filters(environment, algorithm, run, where)
    with Source(find_warehouse(warehouse, config), snapshot, _warn).connect() as connection:
        matrices, remarks = read_matrices(connection, filters, scoring, normalised, run_count)
    for remark in remarks:
        _warn(remark)
    return matrices
