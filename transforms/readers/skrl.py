"""skrl, alone or in Isaac Lab. Every reward is a mean, and a step is one of the whole batch of environments."""

import re

from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.folder_reader import FactKeys
from runlake.transforms.kit.isaac_lab import NUM_ENVS, IsaacLabReader, describe_task
from runlake.transforms.kit.logs import EventFiles
from runlake.transforms.kit.settings import setting_count, setting_text, whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tags import StepSize, Tags
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run

_OWN_FOLDER = re.compile(r"\d\d-\d\d-\d\d_\d\d-\d\d-\d\d-\d{6}_(\w+)", re.ASCII)
"""The name that skrl makes up: the time and the agent's class."""
_AUTOMATIC_WRITES = 100


class SkrlReader(IsaacLabReader):
    name = "skrl"
    looks_for = "event files with `Reward / Instantaneous reward (mean)`, and Isaac Lab's params/"
    log = EventFiles([("Reward / Instantaneous reward (mean)",)])
    own_words = (b"trainer:", b"timesteps:", b"write_interval:")
    tags = Tags(
        step_units={".*": "batch_step"},
        step_size=StepSize("batch_step", [NUM_ENVS]),
        mean_reward=["Reward / Total reward (mean)"],
    )
    incidental = (
        r"agent\.experiment\..*|trainer\.(headless|disable_progressbar|close_environment_at_exit|environment_info)"
    )
    auxiliary = ("env", "learning_rate_scheduler_kwargs")
    parameters = (
        ("agent.ratio_clip", "clip_range"),
        ("agent.entropy_loss_scale", "entropy_coefficient"),
        ("agent.value_loss_scale", "value_coefficient"),
        ("agent.learning_epochs", "update_epochs"),
        ("agent.grad_norm_clip", "max_grad_norm"),
        ("agent.polyak", "tau"),
    )
    facts = FactKeys(algorithm=["agent.class"], seed=["seed"])
    checkpoints = r"checkpoints/(?:(best)_[^/]+|[^/]+_(\d+))\.(?:pt|pickle)"
    checkpoint_unit = "batch_step"

    def log_files(self, folder: Folder) -> list[File]:
        return self.log.files_in(folder) if _OWN_FOLDER.fullmatch(folder.name) else super().log_files(folder)

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        directory = setting_text(run, "agent.experiment.directory") or ""
        run.experiment = re.split(r"[/\\]", directory.rstrip("/\\"))[-1] or None
        describe_task(run, run.experiment)
        named = _OWN_FOLDER.fullmatch(claim.name)
        run.infer("algorithm", named and named[1])
        run.may_continue_another = False  # a training that loads a checkpoint counts from 0 again
        if budget := setting_count(run, "trainer.timesteps"):
            run.step_budget = whole_number(budget * run.step_scale.size) if run.step_scale else None
            interval = setting_count(run, "agent.experiment.write_interval") or budget // _AUTOMATIC_WRITES
            run.status = status_from(log.max_step, budget, unlogged=max(interval - 1, 0))
            for save in run.checkpoints:
                save.is_final = save.step == budget


READER = SkrlReader()
