"""What a run is besides its settings: versions, self-play, curriculum and warm start."""

from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from runlake.transforms.kit.events import EventLog
from runlake.transforms.model.run import Run
from runlake.transforms.readers.ml_agents.exits import ExitFiles
from runlake.transforms.readers.ml_agents.settings import logged_settings
from runlake.transforms.readers.ml_agents.timers import section

ELO = "Self-play/ELO"
_LESSON_TAGS = ("Environment/Lesson Number/", "Environment/Lesson/")
_BEHAVIOR_LESSON_TAG = "Environment/Lesson"


def add_versions(run: Run, exits: ExitFiles) -> None:
    for key, value in (exits.timers.versions | exits.status.metadata).items():
        # A missing TensorFlow is logged as version -1.
        if value not in (None, -1, "-1"):
            run.add_attribute("version", key, value)
    run.framework_version = run.attributes.get(("version", "mlagents_version"))


def add_self_play(run: Run, log: EventLog, own: dict[str, Any], listed_elo: float | None) -> None:
    """Add nothing if self-play was switched off at a resume: its ELO says nothing of what was learned since."""
    counted = [launch for launch in log.launches if launch.counts]
    if counted and ELO not in counted[-1].spans:
        last_settings = logged_settings(counted[-1]) or own
        if "self_play" in last_settings and not last_settings["self_play"]:
            return
    if ELO not in log.tags and listed_elo == section(own, "self_play").get("initial_elo"):
        listed_elo = None  # no game was ever rated
    elo = _last(log, ELO) if listed_elo is None else listed_elo
    if elo is not None or own.get("self_play"):
        run.add_attribute("self_play", "enabled", True)
    if elo is not None:
        run.add_attribute("self_play", "elo", elo)


def add_curriculum(run: Run, log: EventLog, shared: dict[str, Any], listed: dict[str, int]) -> None:
    """Add the lesson reached. A constant or a sampler is logged as lesson 0 too, and is no curriculum."""
    parameters = section(shared, "environment_parameters")
    stages = {str(name): section(parameters, name).get("curriculum") for name in parameters}
    staged = [name for name, lessons in stages.items() if isinstance(lessons, list) and len(lessons) > 1]
    behavior = run.behavior or "lesson"
    if behavior in section(shared, "curriculum"):
        staged.append(behavior)

    lessons: dict[str, int | None] = dict.fromkeys(staged) | listed
    for tag in log.tags:
        if tag == _BEHAVIOR_LESSON_TAG or tag.startswith(_LESSON_TAGS):
            name = behavior if tag == _BEHAVIOR_LESSON_TAG else tag.split("/", 2)[2]
            if name not in listed and (lesson := _last(log, tag)) is not None:
                lessons[name] = int(np.ceil(lesson))  # Old releases log the window's mean.
    for name, number in lessons.items():
        if name in staged or number:
            run.add_attribute("curriculum", name, number)
        elif name in listed:
            run.add_attribute("status", f"{name}.lesson_num", number)


def add_warm_start(run: Run, launches: list[dict[str, Any]], initialize_from: Any) -> None:
    """Add what the run started from. After `--resume`, only the first launch's settings still say so."""
    loaded = next((str(settings["init_path"]) for settings in launches if settings.get("init_path")), None)
    if loaded or initialize_from:
        run.add_attribute("launch", "warm_start", loaded or initialize_from)
    if loaded:
        # PyTorch loads `<run id>/<behavior>/<file>.pt`, and TensorFlow the folder `<run id>/<behavior>`.
        path = PureWindowsPath(loaded)
        run.parent = (path.parent if path.suffix == ".pt" else path).parent.name or None
    if initialize_from and not run.parent:
        run.parent = str(initialize_from)


def _last(log: EventLog, tag: str) -> float | None:
    if tag not in log.tags:
        return None
    series = log.series(tag)
    values = series["value"].to_numpy()[~series["superseded"].to_numpy()]
    return float(values[-1]) if len(values) and np.isfinite(values[-1]) else None
