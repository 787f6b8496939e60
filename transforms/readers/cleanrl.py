"""CleanRL: one event file in `runs/<env_id>__<exp_name>__<seed>__<time>/`, with a table of the script's arguments."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from runlake.transforms.formats.printed import printed_table, printed_value
from runlake.transforms.formats.tfevents import looks_like_events
from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.folder_reader import FactKeys, FolderReader
from runlake.transforms.kit.logs import EventFiles, Log
from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.settings import setting_count
from runlake.transforms.kit.tags import Episodes, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.reader import Claim, Head
from runlake.transforms.model.run import Run

RETURN = "charts/episodic_return"
LENGTH = "charts/episodic_length"
EVALUATION = "eval/episodic_return"

_FOLDER = re.compile(r"(?P<environment>.+?)__(?P<experiment>.+)__(?P<seed>\d{1,18})__\d{10}", re.ASCII)
# fmt: off
_SCRIPT_WORDS = frozenset({
    "action", "atari", "continuous", "envpool", "isaacgym", "jax", "lstm", "ma", "multigpu", "pettingzoo", "procgen",
    "scan", "xla",
})
# fmt: on
"""What follows the algorithm in the names of CleanRL's own scripts."""


class CleanRlReader(FolderReader[EventLog]):
    name = "cleanrl"
    looks_for = "event files with its arguments or charts/episodic_return"
    never_opened = r".*\.cleanrl_model"
    log = EventFiles()
    tags = Tags(
        step_units={r"charts/(offline|teacher)/.*": None, r"(charts|losses)/.*": "env_step"},
        mean_reward=["charts/avg_episodic_return"],
        episodes=[Episodes(RETURN, LENGTH), Episodes("charts/episode_reward", LENGTH)],
    )
    incidental = (
        r"wandb_.*|hf_entity|upload_model|prod_mode|local_rank|(actor_|learner_)?device_ids|(actor|learner)_devices"
    )
    facts = FactKeys(
        environment=["env_id", "gym_id"], experiment=["exp_name"], seed=["seed"], step_budget=["total_timesteps"]
    )
    checkpoints = r"[^/]*\.(?:cleanrl_model|pt|pth)"

    @property
    def in_trackers(self) -> list[Tracked]:
        signatures = [[RETURN], ["charts/avg_episodic_return"], ["exp_name", "total_timesteps", "torch_deterministic"]]
        return [Tracked(signatures, self.tags_of, self.facts, self.incidental, _complete_tracked)]

    def recognise(self, head: Head) -> str | None:
        data = head.data
        if not looks_like_events(data):
            return None
        table = b"|param|value|" in data
        arguments = b"|exp_name|" in data and (b"|env_id|" in data or b"|gym_id|" in data)
        charts = RETURN.encode() in data and (table or LENGTH.encode() in data)
        return self.log_kind if (table and arguments) or charts else None

    def settings_of(self, claim: Claim, log: EventLog) -> dict[Any, Any]:
        table = log.texts.get("hyperparameters/text_summary") or log.texts.get("hyperparameters") or ""
        rows = printed_table(table).items()
        return {key: value if key == "exp_name" else printed_value(value) for key, value in rows}

    def tags_of(self, run: Run, log: Log) -> Tags:
        # Other scripts give the old tag other meanings, so it counts only beside the old arguments.
        episodes = self.tags.episodes if "gym_id" in run.settings else self.tags.episodes[:1]
        reward = log.find(*(choice.reward for choice in episodes))
        units = dict(self.tags.step_units)
        if reward and _is_logged_by_episode(log, reward):
            units = {reward: "episode", LENGTH: "episode"}
        if _final_evaluation(log) is not None:
            units[EVALUATION] = "episode"
        return replace(self.tags, step_units=units, episodes=episodes)

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        _name_training(run)
        _note_sampling(run)
        _add_status(run, log)
        _add_final_model(run, _final_evaluation(log))


def _complete_tracked(run: Run, log: Log) -> None:
    _name_training(run)
    _note_sampling(run)
    _add_final_model(run, _final_evaluation(log))


def _name_training(run: Run) -> None:
    if script := run.settings.get("exp_name"):
        # It is all that tells two scripts with the same arguments apart, such as dqn_atari and dqn_atari_jax.
        run.settings["exp_name"] = script._replace(incidental=False)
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


def _is_logged_by_episode(log: Log, reward: str) -> bool:
    """Whether the script was changed to log episodes by their number and not by step."""
    points = log.series(reward)
    # No more episodes can have ended than steps were taken, and as many only if each took one step.
    if not 1 < points["step"].to_numpy().max() <= (~points["superseded"]).sum():
        return False
    return bool((log.beside(reward, LENGTH) != 1).fill_null(True).any())


def _note_sampling(run: Run) -> None:
    """Some scripts log only the first of the episodes that end on one step."""
    workers = setting_count(run, "num_envs") or 1
    for episodes, _ in run.episodes:
        if workers > 1 and "env_step" in episodes and "length" in episodes and not episodes["length"].has_nulls():
            lengths = episodes["length"].to_numpy()
            if lengths.sum() + workers * lengths.max() < 0.9 * episodes["env_step"].to_numpy().max():
                run.add_attribute("logging", "episodes_sampled", True)


def _final_evaluation(log: Log) -> pl.DataFrame | None:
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
