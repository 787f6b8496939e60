"""What runs in Isaac Lab and its kin share, whichever trainer wrote them: `params/`, and rewards of weighted terms."""

import math
import re
from collections.abc import Sequence

from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.folder_reader import FolderReader, SettingsFile
from runlake.transforms.kit.name_parts import without_seed
from runlake.transforms.kit.settings import setting_count
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Head
from runlake.transforms.model.run import Run

AGENT = SettingsFile("params/agent.yaml")
ENVIRONMENT = SettingsFile("params/env.yaml", "env")
NUM_ENVS = "env.scene.num_envs"

_INCIDENTAL = re.compile(
    r"""env\.(viewer\..*|ui_window_class_type|wait_for_textures|export_io_descriptors|xr\b.*|teleop_devices.*
        |sim\.(logging_level|save_logs_to_file)|.*_dir(_path)?|.*\.debug_vis|.*visualizer_cfg\..*
        |.*\.ros_package_paths|.*\.sub_terrains\.[^.]+\.difficulty)""",  # the last is drawn at random
    re.VERBOSE,
)
_ACCOUNT = re.compile(r"(^|\.)(wandb_(entity|user(name)?|kwargs)|neptune_project)(\.|$)")
_ASSET = re.compile(r".*[/\\]([^/\\]+)[/\\]([^/\\]+\.(?:usd[acz]?|urdf|xml|mdl|hdr|obj|stl))", re.IGNORECASE)
_TERM = re.compile(r"env\.rewards\.([^.]+)\.weight")
_SCALE = re.compile(
    r"(?:task\.)?env\.(?!.*\.params\.|curriculum\.)(.*(?:rew|cost|penalty).*(?:scale|weight).*)", re.IGNORECASE
)
"""A task without a reward manager names its weights as it likes: `rew_scale_alive`, `actionsCostScale`."""


class IsaacLabReader(FolderReader[EventLog]):
    """A reader of event files that may have Isaac Lab's `params/` beside them."""

    settings_files: Sequence[SettingsFile] = (AGENT, ENVIRONMENT)
    own_words: Sequence[bytes]
    """A settings file that has all of these is the trainer's. It vouches for event files with no tag to tell by."""

    def recognise(self, head: Head) -> str | None:
        if head.name in ("agent.yaml", "config.yaml") and all(word in head.data for word in self.own_words):
            return f"{self.name}/settings"
        return super().recognise(head)

    def log_files(self, folder: Folder) -> list[File]:
        if "params" in folder.folders or "summaries" in folder.folders:
            settings = filter(None, (folder.file(file.path) for file in self.settings_files))
            if any(file.kind == f"{self.name}/settings" for file in settings):
                return self.log.files_in(folder)
        return super().log_files(folder)


def describe_task(run: Run, experiment: str | None) -> None:
    """Add what a run's settings say of its task. The task's id is not saved, so the experiment stands in for it."""
    run.action_repeat = 1  # `decimation` counts physics ticks within a step
    if experiment:
        run.infer("environment", without_seed(experiment) or experiment)
    for key, setting in list(run.settings.items()):
        if setting.value_type == "text" and (asset := _ASSET.fullmatch(setting.value or "")):
            run.settings[key] = setting = setting._replace(value=f"{asset[1]}/{asset[2]}")
        if _ACCOUNT.search(key):
            del run.settings[key]
        elif _INCIDENTAL.fullmatch(key):
            run.settings[key] = setting._replace(incidental=True)
        elif setting.value_number and (term := _TERM.fullmatch(key) or _SCALE.fullmatch(key)):
            run.add_attribute("reward_weight", term[1], setting.value_number)
    run.overrule(essential=["env.task_name"])
    run.episode_cap = _episode_cap(run)


def describe_start(run: Run, first: int, last: int, parent: str | None) -> None:
    """Record the steps that a run trained, and the sibling folder that its settings say it resumed."""
    run.trained, run.parent = (first, last), parent
    if first:
        run.add_attribute("launch", "resumed_at", first)


def _episode_cap(run: Run) -> int | None:
    settings = (run.settings.get(key) for key in ("env.episode_length_s", "env.sim.dt"))
    seconds, tick = (setting.value_number if setting else None for setting in settings)
    ticks = setting_count(run, "env.decimation")
    steps = seconds / (tick * ticks) if seconds and tick and ticks else 0
    return math.ceil(steps) if 0 < steps < 2**31 else None
