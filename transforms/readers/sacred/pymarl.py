"""What PyMARL's and EPyMARL's tags and settings mean, and their event files and weights beside `sacred/`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from runlake.core.paths import relative
from runlake.transforms.formats.tfevents.names import is_event_file, time_in_name
from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.folder_reader import FactKeys, FolderReader
from runlake.transforms.kit.logs import EventFiles, Log
from runlake.transforms.kit.settings import setting_count, setting_text
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tags import Evaluations, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Checkpoint, Run
from runlake.transforms.readers.sacred.points import utc_seconds

_REWARDS = ("return", "total_return")
"""Where each agent has a reward of its own, EPyMARL logs their total."""
_TAGS = Tags(
    step_units={".*": "env_step"},
    mean_reward=[f"{name}_mean" for name in _REWARDS],
    evaluations=[Evaluations(f"test_{name}_mean", f"test_{name}_std", None, "test_nepisode") for name in _REWARDS],
)
_SIGNATURES = [[f"{name}_mean", f"{name}_std", "ep_length_mean"] for name in _REWARDS]
_TOKEN_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ _](\d\d)\D(\d\d)\D(\d\d)")
_ZONE_SECONDS = 900
"""Every time zone differs from UTC by a multiple of this."""
_WIDEST_ZONE_SECONDS = 14 * 3600
_START_SECONDS = 5


def _tags_of(run: Run, log: Log) -> Tags:
    """The parallel runner tests in whole batches."""
    count, batch = setting_count(run, "test_nepisode"), setting_count(run, "batch_size_run")
    if count and batch and count % batch:
        return replace(_TAGS, evaluations=[replace(one, episode_count_setting=None) for one in _TAGS.evaluations])
    return _TAGS


def _complete(run: Run, log: Log) -> None:
    if setting_text(run, "checkpoint_path") and setting_text(run, "evaluate") == "true":
        run.mode = "test"
    interval = setting_count(run, "runner_log_interval", "log_interval") or 0
    run.status = status_from(run.total_steps, run.step_budget, interval)


TRACKED = Tracked(
    [["t_max", "test_nepisode"], *_SIGNATURES],
    _tags_of,
    FactKeys(["name"], ["env_args.map_name", "env_args.key", "env_args.env_name", "env"], (), ["seed"], ["t_max"]),
    incidental=r"use_(cuda|tensorboard|wandb)|buffer_cpu_only|save_(model.*|replay)|(\w+_)?log_interval|label"
    r"|repeat_id|load_step|unique_token|hypergroup|env_args\.replay_.*",
    complete=_complete,
)


class _Events(FolderReader[EventLog]):
    """`tb_logs/<token>/` repeats Sacred's points, so it counts only where Sacred's folder is not there."""

    name = "sacred"
    log = EventFiles(_SIGNATURES)
    tags = _TAGS

    def claim_below(self, top: Folder) -> Iterator[Claim]:
        folders = [top]
        for folder in folders:
            folders += folder.folders.values()
            if files := self.log_files(folder):
                yield Claim(folder.location, files)

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        run.is_tracker_copy, run.copied_from = True, [file.name for file in claim.files]


EVENTS = _Events()


class Beside:
    """The event files and weights beside `sacred/`. Nothing names a run's own, but their names hold its start.

    A folder of weights, `models/<token>/<step>/*.th`, has it in a local time.
    """

    def __init__(self, results: Folder) -> None:
        self._events: dict[int | None, list[File]] = {}
        for file in logs.walk() if (logs := results.folder("tb_logs")) else ():
            if is_event_file(file):
                self._events.setdefault(time_in_name(file), []).append(file)
        self._tokens: dict[int, list[tuple[float, Folder]]] = {}
        folders = list(filter(None, [results.folder("models")]))
        for folder in folders:
            found = _TOKEN_TIME.search(folder.name)
            if found and (time := utc_seconds("{}T{}:{}:{}".format(*found.groups()))):
                self._tokens.setdefault(int(time) % _ZONE_SECONDS, []).append((time, folder))
            else:
                folders += folder.folders.values()

    def begun_at(self, start: float | None) -> list[File]:
        """Return the files of all that was begun just after this start, in some time zone."""
        if start is None:
            return []
        seconds = range(int(start), int(start) + _START_SECONDS)
        tokens = [token for second in seconds for token in self._tokens.get(second % _ZONE_SECONDS, ())]
        near = [folder for time, folder in tokens if abs(time - start) <= _WIDEST_ZONE_SECONDS + _START_SECONDS]
        weights = [file for folder in near for file in folder.walk() if file.name.endswith(".th")]
        return [*weights, *(file for second in seconds for file in self._events.get(second, ()))]


def add_checkpoints(run: Run, claim: Claim) -> None:
    """Add the saves of the one token that also fits the run's name and seed."""
    if setting_text(run, "save_model") != "true":
        return
    own_token = re.compile(rf"{re.escape(run.algorithm or '')}(__|[-_]seed_?{run.seed}_)")
    by_token: dict[str, dict[int, list[str]]] = {}
    for file in claim.files:
        token, step, _ = ["", *file.location.rsplit("/", 3)][-3:]
        if own_token.match(token) and file.name.endswith(".th") and step.isdecimal():
            by_token.setdefault(token, {}).setdefault(int(step), []).append(relative(file.location, claim.location))
    if len(by_token) == 1:
        [saves] = by_token.values()
        for at, paths in sorted(saves.items()):
            first, *others = sorted(paths, key=lambda path: (not path.endswith("/agent.th"), path))
            run.checkpoints.append(Checkpoint(at, "env_step", at, path=first, other_paths=others, file_exists=True))
