"""Saved models. Of a zip only the JSON member `data` is read, and its pickled values are never decoded."""

import hashlib
import json
import re
from typing import Any

import polars as pl

from runlake.transforms.formats.arrays import read_zip_members
from runlake.transforms.kit.checkpoints import relative_path
from runlake.transforms.kit.settings import whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.model.files import File
from runlake.transforms.model.problems import BEING_WRITTEN
from runlake.transforms.model.run import Checkpoint, Run

_PERIODIC = re.compile(r"_(\d{1,18})_steps\.zip$")
_MODEL_NAME = re.compile(r"model|agent|policy|final|best|checkpoint|ppo|a2c|dqn|sac|td3|ddpg")
# fmt: off
_STATE = frozenset({
    "num_timesteps", "start_time", "ep_info_buffer", "ep_success_buffer", "lr_schedule", "exploration_rate",
    "exploration_schedule", "observation_space", "action_space", "batch_norm_stats", "batch_norm_stats_target",
    "action_noise", "actor_batch_norm_stats", "critic_batch_norm_stats", "actor_batch_norm_stats_target",
    "critic_batch_norm_stats_target", "weights",
})
# fmt: on
"""What `data` holds beside settings. Names that start with an underscore are state too."""


class Model:
    def __init__(self, file: File, data: dict[str, Any]) -> None:
        """`data` is empty for a model that is known by its name alone."""
        self.file, self.data = file, data
        self.is_best = file.name.lower() == "best_model.zip"
        self.periodic_step = int(found[1]) if (found := _PERIODIC.search(file.name.lower())) else None
        self.steps = whole_number(data.get("num_timesteps"))
        self.steps_at_start = whole_number(data.get("_num_timesteps_at_start"))
        budget = data.get("_total_timesteps")  # What `learn` was given, which may be a fraction.
        self.budget = whole_number(budget // 1 if isinstance(budget, float) else budget)
        self.started_at: float | None = None
        """When the last call of `learn` began. SB3 has kept that in seconds, and since 1.6.1 in nanoseconds."""
        if isinstance(time := data.get("start_time"), int | float) and 1e9 < time < 1e19:
            self.started_at = time / 1e9 if time > 1e12 else time

    def is_final(self, environment: str | None) -> bool:
        name = self.file.name.lower()
        if self.is_best or self.periodic_step is not None:
            return False
        if "final" in name or (environment is not None and name.endswith(f"{_file_name(environment)}.zip")):
            return True
        has_learned = self.data.get("_current_progress_remaining") is not None
        return has_learned and status_from(self.steps, self.budget) == "finished" and not re.search(r"\d{3}|best", name)


def _file_name(environment: str) -> str:
    return environment.lower().replace("/", "-").replace(":", "-")


def read_model(file: File, environment: str | None) -> Model | None:
    """Return None for an archive that holds no model."""
    name = file.name.lower()
    if name.isdigit():
        return Model(file, {})
    named = _PERIODIC.search(name) or _MODEL_NAME.search(name) or (environment and _file_name(environment) in name)
    # An archive under another name may be none of this run's results, so its damage is not reported.
    members = read_zip_members(file if named else file.stand_in(), ["data"]) if file.size else None
    if members is None:
        return Model(file, {}) if named and not file.has_problem(BEING_WRITTEN) else None
    if "data" not in members:
        return None
    try:
        data = json.loads(members["data"])
    except (ValueError, RecursionError):
        file.report("malformed", "has a member `data` that is not JSON")
        data = None
    return Model(file, data if isinstance(data, dict) else {})


def add_settings(run: Run, model: Model) -> None:
    """Add the hyperparameters that a model was saved with."""
    settings = {
        key: _plain(key, value)
        for key, value in model.data.items()
        if key not in _STATE and (not key.startswith("_") or key == "_stats_window_size")
    }
    if isinstance(noise := model.data.get("action_noise"), dict):
        settings["action_noise"] = {key: value for key, value in noise.items() if key in ("_mu", "_sigma", "_theta")}
    if model.budget is not None:
        settings["_total_timesteps"] = model.budget
    run.add_settings(settings)
    run.seed, run.step_budget = whole_number(model.data.get("seed")), model.budget


def add_spaces(run: Run, model: Model) -> None:
    for key in ("observation_space", "action_space"):
        if isinstance(space := model.data.get(key), dict):
            name = re.findall(r"\w+", str(space.get(":type:")))[-1:]
            size = space.get("n") or space.get("_shape") or space.get("shape") or ""
            run.add_attribute("space", key, f"{''.join(name)}({str(size).strip('[]()')})")


def _plain(key: str, value: Any) -> Any:
    """Return what SB3 wrote in words beside a pickled value or, if that cannot tell two values apart, its digest."""
    if not isinstance(value, dict) or ":serialized:" not in value:
        return value
    if key.endswith("_class"):
        return value.get("__module__")
    words = {name: text for name, text in value.items() if not name.startswith((":", "__"))}
    if words and not any("<function" in str(text) for text in words.values()):
        return words
    return f"pickled, sha256 {hashlib.sha256(ascii(value[':serialized:']).encode()).hexdigest()[:12]}"


def add_checkpoints(
    run: Run, folder: str, models: list[Model], others: list[Model], rounds: pl.DataFrame | None
) -> None:
    """Add a row for each step at which a model was saved. `others` were saved by an earlier training."""
    scores: dict[int, float] = {}
    if rounds is not None and (models or others):
        counted = rounds.filter(~rounds["superseded"] & rounds["reward"].is_not_nan())
        scores = dict(zip(counted["step"].to_list(), counted["reward"].to_list(), strict=True))
    by_step: dict[int, Checkpoint] = {}
    # A row is named after best_model.zip, so that the file is always listed at the step that it holds now.
    for model in sorted(models, key=lambda each: (not each.is_best, each.periodic_step is None, each.file.location)):
        row = _checkpoint(model, folder, run.environment)
        if row.step is None and model.is_best and scores:
            # EvalCallback saves only on a strictly better score, so the first of equal ones is in the file.
            row.step = row.env_step = max(scores, key=lambda step: (scores[step], -step))
        same = row if row.step is None else by_step.setdefault(row.step, row)
        if same is not row:
            same.other_paths.append(str(row.path))
            same.is_final |= row.is_final
            continue
        # The final model has had one more update than the evaluation at its step saw.
        if row.step is not None and row.step in scores and not row.is_final:
            row.reward, row.reward_kind = scores[row.step], "evaluation"
        run.checkpoints.append(row)
    for model in others:
        run.checkpoints.append(_checkpoint(model, folder, run.environment))
        run.checkpoints[-1].superseded = True


def _checkpoint(model: Model, folder: str, environment: str | None) -> Checkpoint:
    path = relative_path(model.file, folder)
    if model.file.name.isdigit():
        return Checkpoint(int(model.file.name[:18]), "update", path=path, file_exists=True)
    step = model.steps if model.data else model.periodic_step
    return Checkpoint(step, "env_step", step, is_final=model.is_final(environment), path=path, file_exists=True)
