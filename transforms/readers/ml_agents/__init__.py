"""Unity ML-Agents: the `results/` layout, the older `summaries/` layout, and lone files.

The modules, in reading order:

    layout     which files make a claim, and the part that each plays
    exits      the files that are written at exit, read by `status` and `timers`, and whether they are up to date
    behaviors  one run for each behavior, with the help of `settings`, `checkpoints` and `attributes`
"""

from collections.abc import Iterable

from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.ml_agents import layout
from runlake.transforms.readers.ml_agents.behaviors import read_behaviors


class MlAgentsReader(Reader):
    name = "ml-agents"
    looks_for = "configuration.yaml, run_logs/training_status.json, event files, summaries/"
    never_opened = r".*\.(nn|sentis|demo|unity|prefab|asset|anim|shader)"

    def recognise(self, head: Head) -> str | None:
        return layout.recognise(head)

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return layout.find_claims(folder)

    def read(self, claim: Claim) -> Iterable[Run]:
        return read_behaviors(claim)


READER = MlAgentsReader()
