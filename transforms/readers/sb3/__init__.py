"""Stable-Baselines3, RL Zoo and OpenAI Baselines.

The modules, in reading order. A monitor file passes through the first six.

    kinds     what a file is
    layout    which files make a claim
    runs      a claim's files, sorted into trainings
    monitors  one monitor file as columns
    training  one training as a run
    episodes  its monitors merged, and added as rows; `steps` corrects their steps on the way

A training's other files are read by `logs`, `models` and `zoo`.
"""

from collections.abc import Iterable

from runlake.transforms.kit.folder_reader import FactKeys
from runlake.transforms.kit.tags import Evaluations, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3.kinds import EVALUATION_TAG, MONITOR, NUMBERED_MONITOR, REWARD_TAGS, kind_of
from runlake.transforms.readers.sb3.layout import find_claims
from runlake.transforms.readers.sb3.runs import read_runs


class StableBaselinesReader(Reader):
    name = "sb3"
    looks_for = "*monitor.csv, evaluations.npz, progress.csv or .json, event files"
    never_opened = r"\d+"
    own_names = ((NUMBERED_MONITOR, MONITOR),)
    in_trackers = (
        Tracked(
            [[REWARD_TAGS[0]], [EVALUATION_TAG, "eval/mean_ep_length"], ["time/fps", "train/learning_rate"]],
            Tags(
                step_units={"(rollout|eval|time|train)/.*": "env_step"},
                mean_reward=REWARD_TAGS[:1],
                evaluations=[Evaluations(EVALUATION_TAG)],
            ),
            FactKeys(algorithm=["algo"], step_budget=["_total_timesteps", "total_timesteps"]),
            # W&B's callback saves every attribute of the model as a setting, its passing state too.
            incidental=r"_(?!total_timesteps).*|start_time|num_timesteps|ep_(info|success)_buffer|policy",
        ),
    )

    def recognise(self, head: Head) -> str | None:
        return kind_of(head)

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return find_claims(folder)

    def read(self, claim: Claim) -> Iterable[Run]:
        return read_runs(claim)


READER = StableBaselinesReader()
