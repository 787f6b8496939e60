"""What is said under a comparison: what its numbers and marks mean, and each caveat once."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mode
from string import ascii_lowercase

from runlake.report.comparison.results import LEVEL, Comparison, MethodResult, Standing
from runlake.report.words import counted

_UNITS = {"env_step": "steps", "episode": "episodes", "update": "updates", "iteration": "iterations", "epoch": "epochs"}

MEANINGS: dict[Standing, str] = {
    "best": "the best mean in its environment.",
    "tied": f"Welch's test cannot tell it from the best (p of {LEVEL} or more, Holm-corrected in the environment).",
    "untested": "not tested against the best, since one of the two has a single run.",
}


def _budget_text(mean: MethodResult) -> str:
    return "" if mean.budget is None else f"{mean.budget:,.12g} {_UNITS.get(mean.unit or '', 'logged steps')}"


def _usual_budget(means: Sequence[MethodResult]) -> str:
    return mode(map(_budget_text, means))


def with_budget_caveats(means: Sequence[MethodResult]) -> list[MethodResult]:
    """The explanation gives the usual budget. Any other becomes a caveat."""
    usual = _usual_budget(means)
    return [
        mean if (own := _budget_text(mean)) == usual else mean._replace(caveats=[f"scored at {own}", *mean.caveats])
        for mean in means
    ]


def spans_differ(aggregates: Sequence[MethodResult]) -> bool:
    return len({result.environment_count for result in aggregates}) > 1


def score_definition(comparison: Comparison) -> str:
    scoring = comparison.scoring
    what = scoring.metric or ("evaluation reward" if scoring.phase == "eval" else "reward")
    usual = _usual_budget(comparison.means)
    span = f"the first {usual}" if usual else "its curve"
    if any(_budget_text(mean) != usual for mean in comparison.means):
        span += ", unless a note says otherwise"
    direction = " Lower is better." if scoring.lower_is_better else ""
    return f"A run's score is its mean {what} over the last tenth of {span}.{direction}"


def explanation(comparison: Comparison, run_count: int | None) -> list[str]:
    """`run_count` is that of every mean, if they all have the same."""
    runs = "the runs (their number in parentheses)" if run_count is None else counted(run_count, "run")
    sentences = [
        score_definition(comparison),
        "Each cell is one run." if run_count == 1 else f"Each cell is the mean of {runs}, ± its 95% t interval.",
    ]
    if comparison.aggregates:
        sentences.append(
            "IQM is the interquartile mean of the normalised scores, with its 95% stratified bootstrap interval."
        )
    if spans_differ(comparison.aggregates):
        sentences.append("IQMs over different environments cannot be compared.")
    return [" ".join(sentences)]


class Footnotes:
    """Gives each caveat a letter, and finds the widest place for it: a whole table, environment or method."""

    def __init__(self, comparison: Comparison, has_method_headings: bool) -> None:
        self.general: list[str] = []
        self.letters: dict[str, str] = {}
        self._places: dict[tuple[str, str | None, str | None], list[str]] = defaultdict(list)
        means, aggregates = comparison.means, comparison.aggregates
        for caveat in _caveats(means):
            if all(caveat in mean.caveats for mean in means):
                self.general.append(caveat)
            else:
                self._place(caveat, means, has_method_headings)
        for caveat in _caveats(aggregates):
            if caveat not in self.general:
                self._place(caveat, aggregates, by_method=False)

    def of_row(self, result: MethodResult) -> str:
        return self._at(result.statistic, result.environment, None)

    def of_method(self, method: str) -> str:
        return self._at("method", None, method)

    def of_cell(self, result: MethodResult) -> str:
        return self._at(result.statistic, result.environment, result.method)

    def _at(self, kind: str, environment: str | None, method: str | None) -> str:
        return ",".join(sorted(self._places.get((kind, environment, method), ())))

    def _place(self, caveat: str, results: Sequence[MethodResult], by_method: bool) -> None:
        letter = self.letters.setdefault(caveat, _letter(len(self.letters)))
        clear_environments = {result.environment for result in results if caveat not in result.caveats}
        clear_methods = {result.method for result in results if caveat not in result.caveats}
        for result in results:
            if caveat not in result.caveats:
                continue
            if result.environment not in clear_environments:
                letters = self._places[result.statistic, result.environment, None]
            elif by_method and result.method not in clear_methods:
                letters = self._places["method", None, result.method]
            else:
                letters = self._places[result.statistic, result.environment, result.method]
            if letter not in letters:
                letters.append(letter)


def _caveats(results: Sequence[MethodResult]) -> list[str]:
    return list(dict.fromkeys(caveat for result in results for caveat in result.caveats))


def _letter(number: int) -> str:
    """a to z, then aa, ab and so on."""
    return (_letter(number // 26 - 1) if number >= 26 else "") + ascii_lowercase[number % 26]
