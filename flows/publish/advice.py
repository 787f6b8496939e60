"""An ingest's last words: what it guessed, what it could not tell, what it passed over, and a rule that would help."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from runlake.core.paths import relative, upwards, within
from runlake.core.rules import PLACEHOLDER
from runlake.flows.history.columns import to_text
from runlake.flows.history.records import RunRecord
from runlake.flows.history.state import State
from runlake.flows.history.update import Outcome

_SHOWN = 4
_GUESSES = {"algorithm": "algorithm", "environment": "environment", "seed": "seed", "reward_tag": "reward tag"}


def advice_on_runs(outcomes: Sequence[Outcome], state: State) -> list[str]:
    """Speak of the compared runs that were read. One that is running is spoken of when it is new, and when it ends."""
    runs = [
        record
        for outcome in outcomes
        for record in outcome.runs
        if record.result_rows and not (record.row.get("duplicate_of") or record.row.get("part_of"))
        if record.row["status"] != "running" or record.run_id not in outcome.earlier
    ]
    candidates = {run_id: tags for outcome in outcomes for run_id, tags in outcome.reward_candidates.items()}
    no_reward = [run for run in runs if run.run_id in candidates]
    no_environment = [run for run in runs if run.row["environment"] is None]
    no_algorithm = [run for run in runs if run.row["algorithm"] is None]

    lines = list(_guesses(runs))
    gaps = {"reward": no_reward, "environment": no_environment, "algorithm": no_algorithm}
    if unknown := [f"the {name} of {_count(len(found), 'run')}" for name, found in gaps.items() if found]:
        lines.append(f"Could not tell {', '.join(unknown)}.")
    if no_reward:
        tags = Counter(tag for run in no_reward for tag in candidates[run.run_id])
        lines.append(f"The reward may be one of these tags: {_some([tag for tag, _ in tags.most_common()], 8)}.")
        if tag := next((tag for tag, _ in tags.most_common() if not PLACEHOLDER.search(tag)), None):
            holders = [run for run in no_reward if tag in candidates[run.run_id]]
            unit = '# step_unit = "env_step"  # if that is what its steps count'
            lines += _rule(holders, state, "reward_tag", f"reward_tag = {_quoted(tag)}", unit)
    elif no_environment:
        line = 'environment = "MyEnvironment"  # its name; write a rule for each'
        lines += _rule(no_environment, state, "environment", line)
    elif no_algorithm:
        lines += _rule(no_algorithm, state, "algorithm", 'algorithm = "MyAlgorithm"  # its name; write a rule for each')
    return lines


def advice_on_files(passed_over: Sequence[tuple[str, str]]) -> list[str]:
    """Each file comes with its source."""
    if not passed_over:
        return []
    paths = _some([relative(location, source) for location, source in passed_over], 3)
    return [f"Passed over {_count(len(passed_over), 'file')} named like results, in no form that is read: {paths}."]


def _guesses(runs: Sequence[RunRecord]) -> Iterator[str]:
    inferred = [(run, (run.row["inferred"] or "").split(",")) for run in runs]
    phrases = []
    for column, word in _GUESSES.items():
        values = Counter(run.row[column] for run, columns in inferred if column in columns)
        if values:
            shown = sorted(values) if column == "seed" else [value for value, _ in values.most_common()]
            phrases.append(f"  the {word} of {_count(values.total(), 'run')}: {_some([str(one) for one in shown])}")
    if phrases:
        yield "Guessed from names (see runs.inferred; a rule overrides a guess):"
        yield from phrases


def _rule(runs: Sequence[RunRecord], state: State, column: str, *keys: str) -> list[str]:
    """Write a rule for the widest place around the first run in which it would overwrite nothing that is known."""
    knows = pl.col(column).is_not_null()
    if column == "reward_tag":
        knows |= pl.col("episodes") > 0
    stored = map(to_text, state.scan_runs().filter(knows).select("location").collect()["location"])
    loaded = {run.location for run in state.runs.values()}
    known = [location for location in stored if location not in loaded]
    wanted = {run.run_id for run in runs}
    for run in state.runs.values():
        has_episodes = column == "reward_tag" and run.counts.get("episodes")
        if run.run_id not in wanted and (run.row[column] is not None or has_episodes):
            known.append(run.location)
    taken = {place for location in known for place in upwards(location)}
    first = runs[0]
    places = [place for place in upwards(first.location) if within(place, first.row["source"]) and place not in taken]
    alike = [run.location for run in runs if places and within(run.location, places[-1])]
    place = next((place for place in places if all(within(one, place) for one in alike)), first.location)
    pattern = re.sub(r"[*{}\\]", "?", place)
    heading = f"To say it for {_count(len(alike) or 1, 'run')}, add this to runlake.toml and ingest again:"
    return [heading, *(f"  {line}" for line in ("[[rules]]", f"path = {_quoted(pattern)}", *keys))]


def _quoted(text: str) -> str:
    """JSON's strings are TOML's too."""
    return json.dumps(text, ensure_ascii=False)


def _some(values: Sequence[str], most: int = _SHOWN) -> str:
    return ", ".join(values[:most]) + (f" and {len(values) - most:,} more" if len(values) > most else "")


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
