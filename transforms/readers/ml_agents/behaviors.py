"""From a claim's files to one run for each behavior."""

from pathlib import PureWindowsPath
from typing import Any

from runlake.transforms.kit.events import EventLog, Launch, read_events
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.ml_agents import attributes, checkpoints
from runlake.transforms.readers.ml_agents.exits import ExitFiles, Fit
from runlake.transforms.readers.ml_agents.layout import TIMERS_ENDING, BehaviorFiles, Layout, sort_files
from runlake.transforms.readers.ml_agents.settings import add_settings, changed_keys, logged_settings
from runlake.transforms.readers.ml_agents.status import Entry
from runlake.transforms.readers.ml_agents.summary_csv import REWARD, add_csv
from runlake.transforms.readers.ml_agents.timers import section

_REWARD_TAGS = (REWARD, "Info/cumulative_reward")


def read_behaviors(claim: Claim) -> list[Run]:
    layout = sort_files(claim)
    exits = ExitFiles(layout)
    found: dict[str | None, BehaviorFiles] = {name: BehaviorFiles() for name in exits.status.behaviors}
    found |= layout.behaviors.items()
    if layout.unnamed or not found:
        # Files in no behavior's folder, or a folder with no data, can only be those of a sole behavior.
        names = list(exits.status.behaviors or exits.configured)
        sole = names[0] if len(names) == 1 and names[0] not in layout.behaviors else None
        found[sole] = layout.unnamed or BehaviorFiles()
    return [_read_behavior(claim, exits, name, files) for name, files in found.items()]


def _read_behavior(claim: Claim, exits: ExitFiles, behavior: str | None, files: BehaviorFiles) -> Run:
    log = read_events(claim, files.events, keep=[attributes.ELO])
    watched = exits.set_inference_aside(log)
    launches = [launch for launch in log.launches if not launch.verdict.lost]
    logged = [settings for launch in launches if (settings := logged_settings(launch))]
    fit = Fit.SAME_TRAINING if watched else exits.fit(behavior, launches)
    current, related = fit is Fit.CURRENT, fit is not Fit.OTHER_TRAINING

    run = Run(
        claim.name,
        behavior=behavior,
        marks=log.start_fingerprints,
        own_files=[*files.events, *filter(None, [files.csv])],
    )
    own, shared = _settings(exits, behavior, logged, fit)
    if watched:  # How the policy was watched says nothing of how it was trained.
        shared = {key: value for key, value in shared.items() if key not in ("env_settings", "engine_settings")}
    if behavior is None:
        _name_from_place(run, claim, exits.layout, own)
    run.environment = run.behavior
    add_settings(run, own, shared)
    algorithm = own.get("trainer_type") or own.get("trainer")
    run.algorithm = algorithm if isinstance(algorithm, str) else None
    run.seed = _count(exits.flags.get("seed")) if related and not watched else None
    run.mode = "test" if exits.inference and current else "train"

    log.add_to(run, step_unit="env_step")
    run.reward_tag = next((tag for tag in _REWARD_TAGS if tag in log.tags), None)
    last_summary = add_csv(run, files.csv) if files.csv and not log.tags else log.max_step
    _add_checkpoints(run, claim, exits, log, current)
    left_over = exits.left_over(behavior, launches)
    listed = [entry for entry in exits.behavior(behavior).entries if related and entry not in left_over]
    _add_progress(run, listed, own, last_summary, current)
    _add_times(run, exits, launches, fit)

    if related:
        attributes.add_versions(run, exits)
    attributes.add_self_play(run, log, own, exits.behavior(behavior).elo if current else None)
    attributes.add_curriculum(run, log, shared, exits.status.lessons if current else {})
    attributes.add_warm_start(run, [*logged, own], exits.flags.get("initialize_from") if related else None)
    if behavior and not run.metrics and current:
        for key, value in exits.timers.reward_gauge(behavior).items():
            run.add_attribute("gauge", f"reward.{key}", value)
    _report_stale_status(exits, launches, related, bool(left_over))
    _report_launches(run, launches, watched)
    return run


def _settings(
    exits: ExitFiles, behavior: str | None, logged: list[dict[str, Any]], fit: Fit
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the behavior's own settings, and the sections that it shares with others."""
    related = fit is not Fit.OTHER_TRAINING
    configured = exits.configured.get(behavior or "", {}) if related else {}
    own = configured if configured and (fit is Fit.CURRENT or not logged) else logged[-1] if logged else {}
    if behavior and related and not own:
        own = section(exits.config, "default_settings")
    shared = {key: value for key, value in exits.config.items() if related and (key != "behaviors" or not behavior)}
    return own, shared


def _name_from_place(run: Run, claim: Claim, layout: Layout, own: dict[str, Any]) -> None:
    """Name a run whose files lie in no behavior's folder. Both parts of `<run>_<behavior>` can hold underscores."""
    if layout.unnamed is None:
        return
    name = PureWindowsPath(claim.name).stem if claim.lone and layout.unnamed.csv else claim.name
    if own.get("model_path"):
        model = PureWindowsPath(str(own["model_path"]))
        run.behavior = model.name or None
        run.name = name.removesuffix(f"_{model.name}") if not claim.lone else model.parent.name or name
    elif layout.timers and layout.timers.name.lower().endswith(TIMERS_ENDING):
        length = len(layout.timers.name) - len(TIMERS_ENDING)
        run.name, run.behavior = name[:length], name[length + 1 :]
    elif not (claim.lone or layout.config or layout.status or layout.unnamed.csv or "summary_path" in own):
        parent = PureWindowsPath(claim.location).parent.name
        if parent.lower() != "summaries":  # A behavior's folder was ingested without its run's.
            run.name, run.behavior = parent or name, name
            run.inferred |= {"behavior", "environment"}


def _add_checkpoints(run: Run, claim: Claim, exits: ExitFiles, log: EventLog, current: bool) -> None:
    if exits.layout.old_models:
        run.checkpoints = checkpoints.old_checkpoints(exits.layout.old_models, claim.location, log.started_at or 0)
        return
    if run.behavior is None:
        return
    entries = exits.behavior(run.behavior).entries
    run.checkpoints = checkpoints.listed_checkpoints(entries, run.behavior, None if claim.lone else claim.folder, log)
    if claim.lone:
        run.name = checkpoints.logged_run_name(entries, run.behavior) or run.name
    elif log.started_at and not (entries and current):
        listed = {checkpoint.step for checkpoint in run.checkpoints}
        run.checkpoints += checkpoints.unlisted_checkpoints(claim.folder, run.behavior, listed, log.started_at)


def _add_progress(run: Run, listed: list[Entry], own: dict[str, Any], last_summary: int | None, current: bool) -> None:
    steps = [last_summary, *(entry.step for entry in listed)]
    run.total_steps = max((step for step in steps if step is not None), default=None)
    run.step_budget = _count(own.get("max_steps")) if run.mode == "train" else None
    if run.total_steps is None or not run.step_budget:
        return
    # A final checkpoint has the exact count. Without one, a finished run ends on its budget's last summary.
    exact = current and any(entry.is_final for entry in listed)
    window = 1 if exact else _count(own.get("summary_freq")) or 1
    finished = run.total_steps >= run.step_budget or (last_summary or 0) + window > run.step_budget
    run.status = "finished" if finished else "stopped"


def _add_times(run: Run, exits: ExitFiles, launches: list[Launch], fit: Fit) -> None:
    """The timers cover the last launch only, so they give the duration only of a run that had no other."""
    timers = exits.timers
    whole = fit is Fit.CURRENT and not exits.resumed and len(launches) < 2
    counted = [launch for launch in launches if launch.counts] or launches
    saves = [checkpoint.created_at for checkpoint in run.checkpoints if fit is not Fit.OTHER_TRAINING]
    run.started_at = counted[0].started_at if counted else timers.started_at if whole else None
    ends = [*(launch.ended_at for launch in counted), *saves, timers.ended_at if whole else None]
    run.ended_at = max(filter(None, ends), default=None)
    if whole and timers.total_seconds and (timers.started_at or not launches):
        run.duration_seconds = timers.total_seconds
    elif run.started_at and run.ended_at:
        run.duration_seconds = run.ended_at - run.started_at


def _report_stale_status(exits: ExitFiles, launches: list[Launch], related: bool, left_over: bool) -> None:
    status = exits.layout.status
    if not (status and launches and (left_over or exits.older_than(launches[-1]))):
        return
    if related and not left_over:
        message = "was written before the last launch began, so it lacks that launch's checkpoints"
    else:
        message = "has entries older than the first event file, which may be those of a training that was replaced"
    # A problem of a file that several behaviors share would go to them all.
    alone = len({*exits.layout.behaviors, *exits.status.behaviors}) < 2
    (status if alone else launches[-1].files[0]).report("stale_status", f"{status.name} {message}", severity="warning")


def _report_launches(run: Run, launches: list[Launch], watched: Launch | None) -> None:
    if watched and watched.spans:
        message = "comes from a launch with --inference; its points are superseded, since they are no training"
        watched.files[0].report("inference_launch", message, severity="info")

    trained = [launch for launch in launches if launch.counts]
    if len(trained) > 1 and (keys := changed_keys(list(filter(None, map(logged_settings, trained))))):
        run.add_attribute("launch", "settings_changed", keys)
        message = f"resumes with other settings ({', '.join(keys[:10])}); configs has the last launch's"
        trained[-1].files[0].report("settings_changed", message, severity="warning")


def _count(value: Any) -> int | None:
    """Return a setting as a whole number from 0. A seed of -1 asks for a random one."""
    try:
        number = int(value) if isinstance(value, int) else int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < 2**63 and not isinstance(value, bool) else None
