"""A claim's files, sorted into trainings."""

import math
from dataclasses import dataclass, field

from runlake.transforms.formats.arrays import read_zip_members
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3 import kinds, layout, zoo
from runlake.transforms.readers.sb3.evaluations import read_evaluations
from runlake.transforms.readers.sb3.in_memory import InMemoryFile
from runlake.transforms.readers.sb3.logs import Logs
from runlake.transforms.readers.sb3.models import Model, read_model
from runlake.transforms.readers.sb3.monitors import Monitor, group_trainings, read_monitor
from runlake.transforms.readers.sb3.progress import read_progress
from runlake.transforms.readers.sb3.training import Training, make_run

_PACKED_MEMBERS = ("evaluations.npz", "monitor.csv", *(f"{number}.monitor.csv" for number in range(1024)))
_CLOCK_SECONDS = 5
"""Slack for writers that round their times or buffer their rows."""
_FIRST_EPISODE_SECONDS = 600


@dataclass
class _Files:
    monitors: list[Monitor] = field(default_factory=list)
    test_monitors: list[Monitor] = field(default_factory=list)
    progress: list[tuple[str, File]] = field(default_factory=list)
    evaluations: list[File] = field(default_factory=list)
    events: list[File] = field(default_factory=list)
    models: list[File] = field(default_factory=list)
    zoo: dict[str, File] = field(default_factory=dict)


def read_runs(claim: Claim) -> list[Run]:
    files = _sort(claim)
    groups = group_trainings(files.monitors)
    # Every start overwrites the settings, progress and evaluations, so they go with the last training.
    last = Training(claim.name, groups[-1] if groups else [], files.test_monitors)
    trainings = [*(Training(claim.name, group) for group in groups[:-1]), last]
    if len(groups) > 1:
        _name_after_files(trainings)
    last.arguments = zoo.read_mapping(files.zoo.get("args.yml"))
    last.config = zoo.read_mapping(files.zoo.get("config.yml"))
    # progress.csv sorts first: it is the one that most runs have.
    progresses = (read_progress(file, kind) for kind, file in sorted(files.progress, key=lambda pair: pair[0]))
    last.logs.progress = next(filter(None, progresses), None)
    if files.evaluations:
        arrays = files.evaluations[0].stand_in()
        last.logs.rounds = read_evaluations(arrays)
        if claim.lone and last.logs.rounds is None:
            return []  # Some other program's arrays.
        files.evaluations[0].accept(arrays)
    if files.events:
        trainings += _place_events(claim, files.events, trainings)
    _place_models(files.models, trainings, last)

    runs = [make_run(claim, training) for training in trainings]
    if len(runs) > 1:
        for run, training in zip(runs, trainings, strict=True):
            run.own_files = training.files
    return runs


def _sort(claim: Claim) -> _Files:
    files = _Files()
    named = [(kinds.lone_kind(file) if claim.lone else kinds.named_kind(file), file) for file in claim.files]
    for kind, file in named:
        if kind == kinds.PACKED and not any(other in (*kinds.MONITORS, kinds.EVALUATIONS) for other, _ in named):
            members = (read_zip_members(file, _PACKED_MEMBERS) if file.size else None) or {}
            for name, data in members.items():
                member = InMemoryFile.of(file, data, name)
                if name == "evaluations.npz":
                    files.evaluations.append(member)
                else:
                    files.monitors.append(read_monitor(member, kinds.MONITOR))
        elif kind in kinds.MONITORS:
            folders = file.location[len(claim.location) :].split("/")[1:-1]
            test = layout.is_evaluation_name(file.name) or any(map(layout.is_evaluation_folder, folders))
            (files.test_monitors if test else files.monitors).append(read_monitor(file, kind))
        elif kind in kinds.PROGRESSES:
            files.progress.append((kind, file))
        elif kind == kinds.EVALUATIONS:
            files.evaluations.append(file)
        elif kind == kinds.EVENTS:
            files.events.append(file)
        elif kind == kinds.MODEL or file.name.isdigit():
            files.models.append(file)
        elif kind is None:
            files.zoo[file.name.lower()] = file
    return files


def _name_after_files(trainings: list[Training]) -> None:
    for training in trainings:
        first = training.monitors[0].file
        stem = first.name.lower().removesuffix(".csv").removesuffix(".json").removesuffix("monitor")
        if stem := first.name[: len(stem)].strip("._- "):
            training.name = f"{training.name}/{stem}" if training is not trainings[-1] or stem != "0" else training.name
        message = "this folder has monitor files of several trainings; each is read as a run"
        first.report("several_runs", message, severity="info")


def _place_events(claim: Claim, files: list[File], trainings: list[Training]) -> list[Training]:
    """Give the event files to the training that wrote them or, if that is none of these, return a new one."""
    events = read_events(claim, files, keep=[kinds.EVALUATION_TAG])
    count_steps = any(file.kind == kinds.EVENTS for file in files) or any(
        tag in events.tags for tag in ("time/fps", "rollout/ep_rew_mean")
    )
    folder = files[0].location.rpartition("/")[0]
    board = folder.rpartition("/")[2]
    last = trainings[-1]
    owner = next((training for training in reversed(trainings) if _at_one_time(training.monitors, events)), None)
    inside = folder.startswith(f"{claim.location}/")
    if owner is None and last.arguments and (inside or folder == claim.location):
        # RL Zoo makes a new folder for each training, so whatever lies in one was put there as a part of it.
        owner = last
        message = "was not written at the same time as the run's event files, which may be from another launch"
        last.monitors[0].file.report("other_launch", message, severity="warning")
    elif owner and folder != claim.location and (not owner.monitors or not inside):
        owner = None if Logs(events, rounds=owner.logs.rounds).evaluations_disagree() else owner
    new = [] if owner else [Training(board if folder != claim.location else f"{claim.name}/events")]
    training = owner or new[0]
    training.logs.events, training.logs.events_count_steps = events, count_steps
    training.board = board
    return new


def _at_one_time(monitors: list[Monitor], events: EventLog) -> bool:
    starts = [monitor.started_at for monitor in monitors if monitor.started_at is not None]
    if not starts or not events.launches:
        return True
    ended_at = max((monitor.ended_at or math.inf for monitor in monitors if monitor.seconds.size), default=math.inf)
    for launch in events.launches:
        # A logger may be set up before the environments, and then has nothing in it when they are made.
        until = (launch.ended_at or math.inf) + (0 if launch.spans else _FIRST_EPISODE_SECONDS)
        if (launch.started_at or 0) <= ended_at + _CLOCK_SECONDS and until >= min(starts):
            return True
    return False


def _place_models(files: list[File], trainings: list[Training], last: Training) -> None:
    """Give each model to the training during which its `learn` began. One that does not say goes to the last."""
    environment = last.arguments.get("env") or last.environment
    for file in files:
        model = Model(file) if file.name.isdigit() else read_model(file, str(environment) if environment else None)
        if model is None:
            continue
        owners = [training for training in trainings if training.saved(model, _CLOCK_SECONDS)]
        if last in owners:
            last.models.append(model)
        elif owners:
            owners[-1].models.append(model)
        else:
            last.other_models.append(model)
