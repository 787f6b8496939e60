"""Stable-Baselines3, RL Zoo and OpenAI Baselines."""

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
