"""The episodes that Gym's Monitor wrapper wrote, up to Gym 0.22: `openaigym.episode_batch.<n>.<pid>.stats.json`."""

import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from runlake.transforms.formats.json import read_json
from runlake.transforms.kit.settings import read_settings, whole_numbers
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Reader
from runlake.transforms.model.run import Run

_STATS = re.compile(r"(.+)\.episode_batch\.(.+)\.stats\.json")
_LISTS = {"episode_rewards": "reward", "episode_lengths": "length", "timestamps": "ended_at"}
_RECORDING = re.compile(r"(?<![a-z])(videos?|recordings?|eval(uation)?|test|play|demo)(?![a-z])", re.IGNORECASE)
_MOST_TEST_EPISODES = 100


class GymReader(Reader):
    name = "gym"
    looks_for = "its Monitor's *.episode_batch.*.stats.json"

    def claim(self, folder: Folder) -> Iterable[Claim]:
        for name, file in folder.files.items():
            if named := _STATS.fullmatch(name):
                manifest = folder.files.get(f"{named[1]}.manifest.{named[2]}.manifest.json")
                yield Claim(file.location, [file, manifest] if manifest else [file])

    def read(self, claim: Claim) -> Iterable[Run]:
        run = Run(claim.location.split("/")[-2] or claim.name)
        for file in claim.files:
            if file.location == claim.location:
                _add_stats(run, file)
            elif isinstance(about := read_settings(file).get("env_info"), dict):
                run.environment, run.framework_version = (_text(about.get(key)) for key in ("env_id", "gym_version"))
        return [run]


def _add_stats(run: Run, file: File) -> None:
    stats = read_json(file)
    if stats is None:
        return
    episodes = _episodes(stats)
    if episodes is None:
        file.report("malformed", "lacks equally long lists of numbers: episode_rewards, episode_lengths and timestamps")
        return
    if isinstance(start := stats.get("initial_reset_timestamp"), int | float):
        run.started_at, run.marks = start, [f"gym:{start:.3f}"]
        episodes = episodes.with_columns(elapsed_seconds=pl.col("ended_at") - start)
    if episodes.is_empty():
        return
    run.ended_at = episodes["ended_at"][-1]
    if (episodes["phase"] == "test").all():
        run.mode = "test"
    elif episodes.height <= _MOST_TEST_EPISODES and _RECORDING.search(run.name):
        # The wrapper also served to film a trained policy, and calls those episodes training too.
        run.mode, episodes = "test", episodes.drop("phase")
        run.inferred.add("mode")
    else:
        episodes = episodes.with_columns(env_step=pl.when(phase="train").then("length").cum_sum())
    run.add_episodes(episodes)


def _episodes(stats: Any) -> pl.DataFrame | None:
    try:
        lists = {
            name: [value if value is None else float(value) for value in stats[key]] for key, name in _LISTS.items()
        }
        episodes = pl.DataFrame(lists, dict.fromkeys(lists, pl.Float64))
        # A type is noted at each reset, so an unfinished episode has one too.
        types = [*(stats.get("episode_types") or ()), *[None] * episodes.height][: episodes.height]
    except (KeyError, TypeError, ValueError, OverflowError, pl.exceptions.ShapeError):
        return None
    phases = pl.Series("phase", ["test" if kind == "e" else "train" for kind in types], pl.String)
    return episodes.with_columns(whole_numbers(episodes["length"]), phases)


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value != "(unknown)" else None


READER = GymReader()
