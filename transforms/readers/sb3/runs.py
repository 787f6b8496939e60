"""A claim's files, sorted into trainings."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from runlake.transforms.formats.arrays import read_zip_members
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3 import kinds, layout
from runlake.transforms.readers.sb3.logs import Logs, read_evaluations, read_progress
from runlake.transforms.readers.sb3.models import read_model
from runlake.transforms.readers.sb3.monitors import Monitor, group_trainings, read_monitor, start_times
from runlake.transforms.readers.sb3.training import CLOCK_SECONDS, Training, make_run

_PACKED_MEMBERS = ("evaluations.npz", "monitor.csv", *(f"{number}.monitor.csv" for number in range(1024)))
_FIRST_EPISODE_SECONDS = 600


def read_runs(claim: Claim) -> list[Run]:
    kind_of = _kinds(claim)

    def files(*wanted: str | None) -> list[File]:
        return [file for file, kind in kind_of.items() if kind in wanted]

    monitors = [read_monitor(file, kind_of[file]) for file in files(*kinds.MONITORS)]
    groups = group_trainings([monitor for monitor in monitors if not _is_test(monitor.file, claim)])
    trainings = [Training(claim.name, group) for group in groups or [[]]]
    if len(trainings) > 1:
        _name_after_files(trainings)

    # Every start overwrites the settings, progress and evaluations, so they go with the last training.
    last = trainings[-1]
    last.test_monitors = [monitor for monitor in monitors if _is_test(monitor.file, claim)]
    others = {file.name.lower(): file for file in files(None)}
    last.arguments, last.config = read_settings(others.get("args.yml")), read_settings(others.get("config.yml"))
    if agent := read_settings(others.get("agent.yaml")):
        last.isaac_params = agent | {"env": read_settings(others.get("env.yaml"))}
    for file in files(kinds.PROGRESS) + files(kinds.PROGRESS_JSON):
        last.logs.progress = last.logs.progress or read_progress(file, kind_of[file])
    for file in files(kinds.EVALUATIONS)[:1]:
        stand_in = file.stand_in()
        last.logs.rounds = read_evaluations(stand_in)
        if claim.lone and last.logs.rounds is None:
            return []  # Some other program's arrays.
        file.accept(stand_in)
    if events := files(kinds.EVENTS):
        _place_events(claim, events, trainings)
    _place_models(files(kinds.MODEL), trainings, last)

    runs = [make_run(claim, training) for training in trainings]
    if len(runs) > 1:
        for run, training in zip(runs, trainings, strict=True):
            run.own_files = training.files
    return runs


@dataclass(slots=True, eq=False)
class _Member(File):
    """A file from an archive. It shares the archive's location and problems."""

    data: bytes = b""

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield io.BytesIO(self.data)


def _kinds(claim: Claim) -> dict[File, str | None]:
    """Return each file's kind. RL Zoo's archive of results is unpacked only if no such file lies beside it."""
    kind_of = {file: kinds.lone_kind(file) if claim.lone else kinds.named_kind(file) for file in claim.files}
    has_results = any(kind in (*kinds.MONITORS, kinds.EVALUATIONS) for kind in kind_of.values())
    for file in claim.files:
        if kind_of[file] is None and file.name.isdigit():
            kind_of[file] = kinds.MODEL  # Baselines names its checkpoints by their update.
        elif kind_of[file] == kinds.PACKED and file.size and not has_results:
            for name, data in (read_zip_members(file, _PACKED_MEMBERS) or {}).items():
                member = _Member(file.location, name, len(data), file.modified, file.stamp, file.fresh, data=data)
                member.problems = file.problems
                kind_of[member] = kinds.EVALUATIONS if name == "evaluations.npz" else kinds.MONITOR
    return kind_of


def _is_test(file: File, claim: Claim) -> bool:
    folders = [] if isinstance(file, _Member) else file.location.removeprefix(claim.location).split("/")[1:-1]
    return layout.is_evaluation_name(file.name) or any(map(layout.is_evaluation_folder, folders))


def _name_after_files(trainings: list[Training]) -> None:
    for training in trainings:
        first = training.monitors[0].file
        prefix = first.name.lower().removesuffix(".csv").removesuffix(".json").removesuffix("monitor")
        stem = first.name[: len(prefix)].strip("._- ")
        if stem and not (stem == "0" and training is trainings[-1]):
            training.name += f"/{stem}"
        message = "this folder has monitor files of several trainings; each is read as a run"
        first.report("several_runs", message, severity="info")


def _place_events(claim: Claim, files: list[File], trainings: list[Training]) -> None:
    """Give the event files to the training that wrote them or, if that is none of these, to a new one."""
    events = read_events(claim, files, keep=[kinds.EVALUATION_TAG])
    folder = files[0].location.rpartition("/")[0]
    beside, below = folder == claim.location, folder.startswith(f"{claim.location}/")
    owner = next((training for training in reversed(trainings) if _at_one_time(training.monitors, events)), None)
    if owner is None and trainings[-1].arguments and (beside or below):
        # RL Zoo makes a new folder for each training, so whatever lies in one was put there as a part of it.
        owner = trainings[-1]
        message = "was not written at the same time as the run's event files, which may be from another launch"
        owner.monitors[0].file.report("other_launch", message, severity="warning")
    elif owner and not beside and not (below and owner.monitors):
        owner = None if Logs(events, rounds=owner.logs.rounds).evaluations_disagree() else owner
    name = folder.rpartition("/")[2]
    if owner is None:
        owner = Training(f"{claim.name}/events" if beside else name)
        trainings.append(owner)
    owner.event_folder, owner.logs.events = name, events
    has_own_tag = "time/fps" in events.tags or "rollout/ep_rew_mean" in events.tags
    owner.logs.events_count_steps = has_own_tag or any(file.kind == kinds.EVENTS for file in files)


def _at_one_time(monitors: list[Monitor], events: EventLog) -> bool:
    starts = start_times(monitors)
    if not starts or not events.launches:
        return True
    ended_at = max((monitor.ended_at or math.inf for monitor in monitors if monitor.seconds.size), default=math.inf)
    for launch in events.launches:
        # A logger may be set up before the environments, and then has nothing in it when they are made.
        until = (launch.ended_at or math.inf) + (0 if launch.spans else _FIRST_EPISODE_SECONDS)
        if (launch.started_at or 0) <= ended_at + CLOCK_SECONDS and until >= min(starts):
            return True
    return False


def _place_models(files: list[File], trainings: list[Training], last: Training) -> None:
    """Give each model to the training during which its `learn` began. One that does not say goes to the last."""
    environment = last.arguments.get("env") or last.environment
    for file in files:
        model = read_model(file, str(environment) if environment else None)
        if model is None:
            continue
        owners = [training for training in trainings if training.may_have_saved(model)]
        if owners:
            (last if last in owners else owners[-1]).models.append(model)
        else:
            last.other_models.append(model)
