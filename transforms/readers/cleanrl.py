"""CleanRL: one event file in `runs/<env_id>__<exp_name>__<seed>__<time>/`, with a table of the script's arguments."""

import re
from collections.abc import Iterable

import polars as pl

from runlake.transforms.formats.printed import printed_value
from runlake.transforms.formats.tfevents import looks_like_events
from runlake.transforms.kit import event_runs
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.settings import setting_count, setting_text, whole_numbers
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run

KIND = "cleanrl/events"
RETURN = "charts/episodic_return"
OLD_RETURN = "charts/episode_reward"
MEAN_RETURN = "charts/avg_episodic_return"
LENGTH = "charts/episodic_length"
EVALUATION = "eval/episodic_return"

_ROW = re.compile(r"^\|([^|\n]+)\|(.*)\|$", re.MULTILINE)
_FOLDER = re.compile(r"(?P<environment>.+?)__(?P<experiment>.+)__(?P<seed>\d{1,18})__\d{10}", re.ASCII)
_NOT_TRAINING = ("charts/offline/", "charts/teacher/")
_INCIDENTAL = re.compile(
    r"wandb_.*|hf_entity|upload_model|prod_mode|local_rank|(actor_|learner_)?device_ids|(actor|learner)_devices"
)
# fmt: off
_SCRIPT_WORDS = frozenset({
    "action", "atari", "continuous", "envpool", "isaacgym", "jax", "lstm", "ma", "multigpu", "pettingzoo", "procgen",
    "scan", "xla",
})
# fmt: on
"""What follows the algorithm in the names of CleanRL's own scripts."""


class CleanRlReader(Reader):
    name = "cleanrl"
    looks_for = "event files with its arguments or charts/episodic_return"
    never_opened = r".*\.cleanrl_model"

    def recognise(self, head: Head) -> str | None:
        data = head.data
        if not looks_like_events(data):
            return None
        table = b"|param|value|" in data
        arguments = b"|exp_name|" in data and (b"|env_id|" in data or b"|gym_id|" in data)
        charts = RETURN.encode() in data and (table or LENGTH.encode() in data)
        return KIND if (table and arguments) or charts else None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return event_runs.claim_events(folder, KIND)

    def read(self, claim: Claim) -> Iterable[Run]:
        log = read_events(claim, event_runs.event_files(claim), keep=[RETURN, OLD_RETURN, LENGTH, EVALUATION])
        run = event_runs.begin_run(claim, log)
        _add_arguments(run, log)
        # Other scripts give the old tag other meanings, so it counts only beside the old arguments.
        tag = OLD_RETURN if RETURN not in log.tags and "gym_id" in run.settings else RETURN
        by_episode = _add_episodes(run, log, tag)
        evaluated = _final_evaluation(log)

        def unit(name: str) -> str | None:
            if (name == EVALUATION and evaluated is not None) or (by_episode and name in (tag, LENGTH)):
                return "episode"
            own = name.startswith(("charts/", "losses/")) and not name.startswith(_NOT_TRAINING)
            return "env_step" if own and not by_episode else None

        log.add_to(run, step_unit=unit)
        run.reward_tag = MEAN_RETURN if MEAN_RETURN in log.tags else None
        run.total_steps = event_runs.last_step(log, [name for name in log.tags if unit(name) == "env_step"])
        _add_status(run, log)
        _add_final_model(run, evaluated)
        return [run]


def _add_arguments(run: Run, log: EventLog) -> None:
    table = log.texts.get("hyperparameters/text_summary") or log.texts.get("hyperparameters") or ""
    rows = _ROW.findall(table.partition("|-|-|")[2])
    arguments = {key: value if key == "exp_name" else printed_value(value) for key, value in rows}
    run.add_settings(arguments, incidental=lambda key: _INCIDENTAL.fullmatch(key) is not None)
    if script := run.settings.get("exp_name"):
        # It is all that tells two scripts with the same arguments apart, such as dqn_atari and dqn_atari_jax.
        run.settings["exp_name"] = script._replace(incidental=False)
    run.environment = setting_text(run, "env_id", "gym_id")
    run.seed = setting_count(run, "seed")
    run.step_budget = setting_count(run, "total_timesteps")
    run.experiment = setting_text(run, "exp_name")
    if named := _FOLDER.fullmatch(run.name):
        run.infer("environment", named["environment"])
        run.infer("seed", None if "seed" in run.settings else int(named["seed"]))
        run.experiment = run.experiment or named["experiment"]

    words = re.split(r"[\W_]+", (run.experiment or "").lower())
    for count in range(min(len(words), 3), 0, -1):
        if algorithm := known_algorithm("".join(words[:count])):
            if script and _SCRIPT_WORDS.issuperset(words[count:]):
                run.algorithm = algorithm
            elif not any(map(known_algorithm, words[count:])):
                run.infer("algorithm", algorithm)
            break


def _add_episodes(run: Run, log: EventLog, tag: str) -> bool:
    """Add the training episodes. Return whether the script was changed to log them by number and not by step."""
    if tag not in log.tags:
        return False
    points = log.series(tag)
    steps = points["step"]
    lengths = whole_numbers(event_runs.paired(points, log.series(LENGTH)))
    # No more episodes can have ended than steps were taken, and as many only if each took one step.
    highest = int(steps.to_numpy().max())
    by_episode = 1 < highest <= (~points["superseded"]).sum() and bool((lengths != 1).fill_null(True).any())
    columns = {
        "reward": points["value"],
        "length": lengths,
        "logged_episode" if by_episode else "env_step": steps,
        "ended_at": points["logged_at"],
        "elapsed_seconds": points["logged_at"] - (log.started_at or 0),
        "launch": points["launch"],
        "superseded": points["superseded"],
    }
    run.add_episodes(pl.DataFrame(columns))

    workers = setting_count(run, "num_envs") or 1
    if workers > 1 and not by_episode and not lengths.null_count():
        known = lengths.to_numpy()
        if known.sum() + workers * known.max() < 0.9 * highest:
            # Some scripts log only the first of the episodes that end on one step.
            run.add_attribute("logging", "episodes_sampled", True)
    return by_episode


def _final_evaluation(log: EventLog) -> pl.DataFrame | None:
    """Return the episodes that the saved model played after training, whose steps are their indexes."""
    if EVALUATION not in log.tags:
        return None
    points = log.series(EVALUATION).filter(~pl.col("superseded"))
    if points.is_empty() or points["step"].to_list() != list(range(points.height)):
        return None
    trained = [log.series(RETURN)["logged_at"].to_numpy().max()] if RETURN in log.tags else []
    return points if points["logged_at"][0] >= max(trained, default=0) else None


def _add_status(run: Run, log: EventLog) -> None:
    counted = [launch for launch in log.launches if launch.counts]
    if not counted or run.total_steps is None or run.step_budget is None:
        return
    # On-policy scripts stop on their last whole batch; off-policy ones log their losses every so many steps.
    spans = [span for tag, span in counted[-1].spans.items() if tag.startswith("losses/") and span.points > 1]
    interval = min(((span.high - span.low) / (span.points - 1) for span in spans), default=1)
    if batch := (setting_count(run, "num_envs") or 1) * (setting_count(run, "num_steps") or 0):
        finished = max((span.high for span in spans), default=run.total_steps) + max(batch, interval) > run.step_budget
    else:
        finished = run.total_steps + interval >= run.step_budget
    run.status = "finished" if finished else "stopped"


def _add_final_model(run: Run, evaluated: pl.DataFrame | None) -> None:
    """With `--save-model`, a script saves `<exp_name>.cleanrl_model` when training is over, and evaluates it."""
    reward = None
    if evaluated is not None:
        rewards, launch, time = evaluated["value"].to_numpy(), evaluated["launch"][-1], evaluated["logged_at"][-1]
        reward = float(rewards.mean())
        episodes = evaluated.select("launch", logged_episode="step", reward="value", ended_at="logged_at")
        run.add_episodes(episodes, phase="test")
        run.add_evaluations(
            pl.DataFrame({"reward": [reward], "reward_std": [float(rewards.std())], "logged_at": [time]}),
            step=run.total_steps,
            step_unit="env_step",
            env_step=run.total_steps,
            episode_count=len(rewards),
            elapsed_seconds=time - (run.started_at or 0),
            launch=launch,
        )
        run.status = "finished"
    for checkpoint in run.checkpoints:
        if checkpoint.path == f"{run.experiment}.cleanrl_model" and run.status == "finished":
            checkpoint.step = checkpoint.env_step = run.total_steps
            checkpoint.step_unit, checkpoint.is_final = "env_step", True
            checkpoint.reward, checkpoint.reward_kind = reward, None if reward is None else "evaluation"


READER = CleanRlReader()
