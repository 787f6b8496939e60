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

from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.sb3.kinds import kind_of
from runlake.transforms.readers.sb3.layout import find_claims
from runlake.transforms.readers.sb3.runs import read_runs


class StableBaselinesReader(Reader):
    name = "sb3"
    looks_for = "*monitor.csv, evaluations.npz, progress.csv or .json, event files"
    never_opened = r"\d+"

    def recognise(self, head: Head) -> str | None:
        return kind_of(head)

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return find_claims(folder)

    def read(self, claim: Claim) -> Iterable[Run]:
        return read_runs(claim)


READER = StableBaselinesReader()
