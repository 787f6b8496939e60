"""Any other folder of event files. The reward is told by its tag's name. Nothing says what the steps count."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from runlake.transforms.formats.tfevents import is_event_file, looks_like_events
from runlake.transforms.formats.tfevents.head import only_tag
from runlake.transforms.formats.tfevents.names import is_event_name
from runlake.transforms.kit.checkpoints import relative_path
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.events.curves import add_curve, curve_name
from runlake.transforms.kit.folder_reader import FolderReader
from runlake.transforms.kit.logs import EventFiles
from runlake.transforms.kit.own_settings import (
    add_file_settings,
    add_own_settings,
    logged_arguments,
    settings_files,
    with_settings,
)
from runlake.transforms.kit.reward_names import RewardChoice, candidates, choose_rewards, reward_name
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head
from runlake.transforms.model.run import Run

_ONE_TAG = "tensorboard/events of "
"""The kind of a file that starts with one tag alone is this and the tag."""
_BARE_BYTES = 256
"""A writer that was only opened leaves its version, and perhaps a purge marker."""
_POINTS_TO_TELL = 8
_EPISODE_LENGTH = re.compile(r"(episode|episodic|ep).?(len|steps)", re.IGNORECASE)
_EVALUATION_FOLDER = re.compile("eval|evaluation|validation", re.IGNORECASE)
_HPARAMS_FOLDER = re.compile(r"\d{10}\.\d+", re.ASCII)
"""`add_hparams` of PyTorch and tensorboardX writes into a subfolder that is named by the time."""
_GENERAL_NAME = re.compile(
    r"logs?|summary|summaries|events|tb|tb_?logs?|tensorboard|train|validation|eval|test|version_\d+", re.IGNORECASE
)


class _Source(NamedTuple):
    """Where one of the run's tags was logged, and as what."""

    log: EventLog
    tag: str

    @property
    def points(self) -> int:
        return sum(launch.spans[self.tag].points for launch in self.log.launches if self.tag in launch.spans)

    def series(self) -> pl.DataFrame:
        return self.log.series(self.tag)


class TensorBoardReader(FolderReader[EventLog]):
    name = "tensorboard"
    looks_for = "any other event files (events.out.tfevents.*)"
    fallback = True
    log = EventFiles()

    def recognise(self, head: Head) -> str | None:
        if not looks_like_events(head.data):
            return None
        tag = only_tag(head.data) if is_event_name(head.name) else None
        return _ONE_TAG + tag if tag else self.log_kind

    def claim(self, folder: Folder) -> Iterable[Claim]:
        for claim in super().claim(folder):
            yield claim if claim.lone else with_settings(claim, settings_files(folder, [folder.name])[0])

    def log_files(self, folder: Folder) -> list[File]:
        events = self.log.files_in(folder)
        if not events or not folder.folders:
            return events
        # Several such subfolders are a sweep that shares one writer, and each is then a run.
        timed = [child for child in folder.folders.values() if _HPARAMS_FOLDER.fullmatch(child.name)]
        summary = self.log.files_in(timed[0]) if len(timed) == 1 else []
        return [*events, *summary, *(file for files in _curves(folder).values() for file in files)]

    def read_log(self, claim: Claim, files: list[File]) -> EventLog:
        """Leave the subfolders to `complete`: their writers are no launches of the training."""
        return read_events(claim, files if claim.lone else self.log.files_in(claim.folder))

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        add_file_settings(run, claim)
        _add_notes(run, log)
        sources = {tag: _Source(log, tag) for tag in log.tags} | _add_subfolders(run, claim)
        _add_rewards(run, sources, claim)
        # Scripts that make a folder at each start leave many of these. One folder of several starts is worth listing.
        sizes = [file.size for file in claim.files if file.location not in claim.shared]
        is_bare = len(sizes) == 1 and sizes[0] <= _BARE_BYTES
        has_problems = any(file.problems for file in claim.files)
        run.unused = is_bare and not (sources or log.texts or log.hparams or has_problems)

        names = claim.location.split("/")
        parent = names[-2] if len(names) > 1 else ""
        if parent and _GENERAL_NAME.fullmatch(claim.name):
            run.name = f"{parent}/{claim.name}"
        run.experiment = parent


def _curves(folder: Folder) -> dict[str, list[File]]:
    """Return the event files that `add_scalars` wrote below a run's folder, by the path of their own folder."""
    below = _events_below(folder)
    return {path: files for path, files in below.items() if any(curve_name(path, _tag_of(file)) for file in files)}


def _events_below(folder: Folder) -> dict[str, list[File]]:
    by_path: dict[str, list[File]] = {}
    for child in folder.folders.values():
        for file in filter(is_event_file, child.walk()):
            by_path.setdefault(relative_path(file, folder.location).rpartition("/")[0], []).append(file)
    return by_path


def _tag_of(file: File) -> str:
    """Return the tag of a file that starts with only one, or else nothing."""
    return (file.kind or "").partition(_ONE_TAG)[2]


def _add_subfolders(run: Run, claim: Claim) -> dict[str, _Source]:
    """Add the curves of `add_scalars` and the summary of `add_hparams`. Return the curves by their new tags."""
    curves: dict[str, _Source] = {}
    for path, files in _events_below(claim.folder).items():
        log = read_events(claim, files)
        _add_notes(run, log)
        if name := next(filter(None, (curve_name(path, tag) for tag in log.tags)), None):
            add_curve(run, log, name)
            curves |= {f"{tag}/{name}": _Source(log, tag) for tag in log.tags}
            run.ended_at = max(filter(None, (run.ended_at, log.ended_at)), default=None)
            run.duration_seconds = None
        else:
            log.add_to(run)
    return curves


def _add_rewards(run: Run, sources: dict[str, _Source], claim: Claim) -> None:
    choice = choose_rewards(tuple(sources))
    if choice.training and _is_doubtful(choice.training, sources, claim):
        choice = choice._replace(training=None, candidates=candidates(sources))
    if _EVALUATION_FOLDER.fullmatch(claim.name) and choice.training and not choice.evaluation:
        choice = RewardChoice(None, choice.training, ())
    choice.add_to(run)
    if choice.evaluation:
        points = sources[choice.evaluation].series().rename({"value": "reward"})
        run.add_evaluations(points.hstack([(points["logged_at"] - (run.started_at or 0)).alias("elapsed_seconds")]))


def _is_doubtful(tag: str, sources: dict[str, _Source], claim: Claim) -> bool:
    """Whether the rest of the log speaks against what a tag's name suggests."""
    # One curve of a chart, such as its maximum, whose run is not at hand.
    if len(sources) == 1 and any(curve_name(path, tag) for path in _last_folders(claim.location, tag)):
        return True
    if "cumul" in tag.lower():  # it may be a total over all episodes
        changes = np.diff(sources[tag].series()["value"].to_numpy())
        return len(changes) >= _POINTS_TO_TELL and bool((changes > 0).all() or (changes < 0).all())
    name = reward_name(tag)
    if name and not name.of_episodes and not name.averaging:  # it may be each step's
        lengths = [source.points for other, source in sources.items() if _EPISODE_LENGTH.search(other)]
        return bool(lengths) and sources[tag].points > _POINTS_TO_TELL * max(lengths)
    return False


def _last_folders(location: str, tag: str) -> tuple[str, str]:
    """Return as much of a path as PyTorch and tensorboardX would make of the tag and a curve's name."""
    names = location.split("/")
    return names[-1], "/".join(names[-2 - tag.count("/") :])


def _add_notes(run: Run, log: EventLog) -> None:
    add_own_settings(run, logged_arguments(log.texts) | log.hparams)
    for tag, text in log.texts.items():
        run.add_attribute("text", tag.removesuffix("/text_summary"), text)


READER = TensorBoardReader()
