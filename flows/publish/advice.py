"""An ingest's last words: what it guessed, what it could not tell, what it passed over, and a rule that would help."""

import json
import re
from collections.abc import Iterator, Sequence

import polars as pl

from runlake.core.paths import relative, upwards, within
from runlake.core.rules import PLACEHOLDER
from runlake.flows.history.columns import to_bytes, to_text
from runlake.flows.history.records import storable
from runlake.flows.history.state import State
from runlake.flows.read.tally import Tally

_SHOWN = 4
_GUESSES = {"algorithm": "algorithm", "environment": "environment", "seed": "seed", "reward_tag": "reward tag"}


def advice_on_runs(read: Tally, state: State) -> list[str]:
    """Speak of the compared runs that were read, in the order in which they were. The state is saved and linked."""
    if not read.told:
        return []
    compared = state.scan_changed_runs().filter(pl.col("duplicate_of").is_null(), pl.col("part_of").is_null())
    facts = compared.select("run_id", "location", "source", "inferred", *_GUESSES)
    runs = pl.concat(read.told).lazy().join(facts, on="run_id", maintain_order="left").collect()
    no_reward = runs.filter(pl.col("reward_candidates").is_not_null())
    no_environment = runs.filter(pl.col("environment").is_null())
    no_algorithm = runs.filter(pl.col("algorithm").is_null())

    lines = list(_guesses(runs))
    gaps = {"reward": no_reward, "environment": no_environment, "algorithm": no_algorithm}
    if unknown := [f"the {name} of {_count(len(found), 'run')}" for name, found in gaps.items() if len(found)]:
        lines.append(f"Could not tell {', '.join(unknown)}.")
    if len(no_reward):
        tags = _commonest_first(no_reward["reward_candidates"].explode().drop_nulls())
        lines.append(f"The reward may be one of these tags: {_some(tags, 8)}.")
        if tag := next((tag for tag in tags if not PLACEHOLDER.search(tag)), None):
            holders = no_reward.filter(pl.col("reward_candidates").list.contains(pl.lit(tag)))
            unit = '# step_unit = "env_step"  # if that is what its steps count'
            lines += _rule(holders, state, "reward_tag", f"reward_tag = {_quoted(tag)}", unit)
    elif len(no_environment):
        line = 'environment = "MyEnvironment"  # for several, put {environment} in the path instead'
        lines += _rule(no_environment, state, "environment", line)
    elif len(no_algorithm):
        lines += _rule(no_algorithm, state, "algorithm", 'algorithm = "MyAlgorithm"  # its name; write a rule for each')
    return lines


def advice_on_files(passed_over: Sequence[tuple[str, str]]) -> list[str]:
    """Each file comes with its source."""
    if not passed_over:
        return []
    paths = _some([relative(location, source) for location, source in passed_over], 3)
    return [f"Passed over {_count(len(passed_over), 'file')} named like results, in no form that is read: {paths}."]


def _guesses(runs: pl.DataFrame) -> Iterator[str]:
    inferred = runs["inferred"].str.split(",")
    phrases = []
    for column, word in _GUESSES.items():
        if len(values := runs[column].filter(inferred.list.contains(column))):
            shown = values.unique().sort() if column == "seed" else _commonest_first(values)
            phrases.append(f"  the {word} of {_count(len(values), 'run')}: {_some([str(one) for one in shown])}")
    if phrases:
        yield "Guessed from names (see runs.inferred; a rule overrides a guess):"
        yield from phrases


def _commonest_first(values: pl.Series) -> list[str]:
    counts = values.to_frame("value").group_by("value", maintain_order=True).len()
    return counts.sort("len", descending=True, maintain_order=True)["value"].to_list()


def _rule(runs: pl.DataFrame, state: State, column: str, *keys: str) -> list[str]:
    """Write a rule for the widest place around the first run in which it would overwrite nothing that is known."""
    knows = pl.col(column).is_not_null()
    if column == "reward_tag":
        knows |= pl.col("episodes") > 0
    others = state.scan_runs().filter(knows, ~pl.col("run_id").is_in(runs["run_id"].implode()))
    known = others.select("location").collect()["location"]
    first, source = to_text(runs["location"][0]), runs["source"][0]
    around = (place for place in upwards(first) if within(storable(place), source))
    places = [place for place in around if not _within(known, place).any()]
    alike = runs["location"].filter(_within(runs["location"], places[-1])) if places else runs["location"].clear()
    place = next((place for place in places if _within(alike, place).all()), first)
    pattern = re.sub(r"[*{}\\]", "?", place)
    heading = f"To say it for {_count(len(alike) or 1, 'run')}, add this to runlake.toml and ingest again:"
    return [heading, *(f"  {line}" for line in ("[[rules]]", f"path = {_quoted(pattern)}", *keys))]


def _within(locations: pl.Series, folder: str) -> pl.Series:
    return (locations == pl.Series([to_bytes(folder)])) | locations.bin.starts_with(to_bytes(f"{folder.rstrip('/')}/"))


def _quoted(text: str) -> str:
    """JSON's strings are TOML's too."""
    return json.dumps(text, ensure_ascii=False)


def _some(values: Sequence[str], most: int = _SHOWN) -> str:
    return ", ".join(values[:most]) + (f" and {len(values) - most:,} more" if len(values) > most else "")


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
