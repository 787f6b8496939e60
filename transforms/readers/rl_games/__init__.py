"""rl_games, alone or in Isaac Gym and Isaac Lab. Every reward is a mean. `saves` reads the names in `nn/`."""

import re
from dataclasses import replace

import polars as pl

from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.folder_reader import FactKeys, SettingsFile
from runlake.transforms.kit.isaac_lab import AGENT, ENVIRONMENT, IsaacLabReader, describe_start, describe_task
from runlake.transforms.kit.logs import EventFiles
from runlake.transforms.kit.settings import setting_count, setting_text, whole_number
from runlake.transforms.kit.tags import StepSize, Tags
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run
from runlake.transforms.readers.rl_games.saves import UNLOGGED_EPOCHS, add_saves

_EPOCHS = "info/epochs"
"""Its steps are environment steps, and its values the epochs at which they were reached."""
_SHARED_NAMES = {
    "tau": "gae_lambda",
    "critic_tau": "tau",
    "e_clip": "clip_range",
    "critic_coef": "value_coefficient",
    "mini_epochs": "update_epochs",
    "minibatch_size": "batch_size",
    "grad_norm": "max_grad_norm",
}
_SAVED_IN = re.compile(r"([^/\\]+)[/\\]nn[/\\][^/\\]+$")
_DEFAULT_EPOCHS = re.compile(r"\$\{resolve_default:(\d+),\s*\$\{\.+max_iterations\}\}")


def _keys(name: str) -> list[str]:
    """Return a setting's key as Isaac Gym and as Isaac Lab save it."""
    return [f"train.params.{name}", f"params.{name}"]


class RlGamesReader(IsaacLabReader):
    name = "rl-games"
    looks_for = "event files in summaries/ with rl_games' tags, beside nn/"
    log = EventFiles([("performance/step_fps", _EPOCHS)], folder="summaries")
    own_words = (b"params:", b"algo:", b"reward_shaper:")
    tags = Tags(
        step_units={
            r".*/time": "second",
            r".*/iter|Episode/.*": "epoch",
            r".*/(step|frame)|(losses|info|performance)/.*|(rewards|episode_lengths|scores)/mean": "env_step",
        },
        mean_reward=["rewards/step", "rewards/frame", "rewards0/frame", "rewards/mean"],
    )
    settings_files = (SettingsFile("config.yaml"), AGENT, ENVIRONMENT)
    references = True
    incidental = (
        r"test|evaluation|checkpoint|experiment|headless|force_render|enable_livestream|kit_app|mt_timeout|wandb_.*"
        r"|.*(_device|device_id|device_name)|capture_video_.*|enable_recording|recording_.*"
        r"|(train\.)?params\.(load_checkpoint|config\.(name|full_experiment_name|train_dir|save_.*|print_stats|player\..*))"
    )
    auxiliary = ("env", "task", "central_value_config")
    parameters = tuple((key, shared) for name, shared in _SHARED_NAMES.items() for key in _keys(f"config.{name}"))
    facts = FactKeys(environment=["task.name"], seed=["seed", *_keys("seed")])
    other_files = r"nn/[^/]+\.pth"

    def read_log(self, claim: Claim, files: list[File]) -> EventLog:
        for file in files:
            file.cut_is_normal = True  # the trainer never closes its writer
        return super().read_log(claim, files)

    def tags_of(self, run: Run, log: EventLog) -> Tags:
        """The size of an epoch is measured, since Isaac Lab saves `num_actors` before it corrects it."""
        match _counted_epochs(log).tail(2).select("step", "value").rows():
            case [(step, epoch), (next_step, next_epoch)] if next_epoch == epoch + 1 and next_step > step:
                size = next_step - step
                changed = next_step not in (epoch * size, next_epoch * size)
                return replace(self.tags, step_size=StepSize("epoch", [size], estimated=changed))
        return self.tags

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        describe_task(run, setting_text(run, "params.config.name"))
        run.algorithm = _algorithm(run)
        run.infer("algorithm", "PPO" if log.find("info/e_clip") else None)
        is_replaced = setting_text(run, "test") == "true"
        if is_replaced and (file := claim.folder.file("config.yaml")):
            message = "was written by a later playback, so some settings may not be the training's"
            file.report("other_launch", message, severity="info")
        epochs = None if is_replaced else _epoch_budget(run)
        add_saves(run, log, claim, epochs, best_after=setting_count(run, *_keys("config.save_best_after")))
        points = _counted_epochs(log)
        if points.is_empty():
            return

        finals = [save.env_step or 0 for save in run.checkpoints if save.is_final]
        run.total_steps = max([run.total_steps or 0, *finals])
        run.step_budget = whole_number(epochs * run.step_scale.size) if epochs and run.step_scale else None
        if finals:
            run.status = "finished"
        elif epochs and points["value"][-1] + UNLOGGED_EPOCHS < epochs:
            run.status = "stopped"
        first = points["step"][0] if points["value"][0] > 1 else 0
        loaded = _SAVED_IN.search(setting_text(run, *_keys("load_path")) or "") if first and not is_replaced else None
        describe_start(run, first, run.total_steps, loaded[1] if loaded else None)


def _counted_epochs(log: EventLog) -> pl.DataFrame:
    points = log.series(_EPOCHS)
    return points.filter(~points["superseded"])


def _algorithm(run: Run) -> str | None:
    name = setting_text(run, *_keys("algo.name"))
    if name in ("a2c_continuous", "a2c_discrete"):
        return "A2C" if setting_text(run, *_keys("config.ppo")) == "false" else "PPO"
    return "AMP" if name == "amp_continuous" else name


def _epoch_budget(run: Run) -> int | None:
    """Isaac Gym saves the budget as a default, which `max_iterations` overrides if it was given."""
    if default := _DEFAULT_EPOCHS.fullmatch(setting_text(run, *_keys("config.max_epochs")) or ""):
        return setting_count(run, "max_iterations") or whole_number(default[1])
    return setting_count(run, *_keys("config.max_epochs"))


READER = RlGamesReader()
