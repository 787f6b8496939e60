"""JoyRL, and the easy-rl and rl-tutorials code that it grew from.

The modules, in reading order:

    layout    which files make a claim, and what the names of its folders say
    task      a task folder or a lone log as a run; `legacy` does that for the layouts that have no log
    log       a log as launches: `records` splits it into columns, and `messages` knows each kind of line
    series    episodes and evaluations as arrays, which `copies` completes from the csv and event files
    rows      those arrays as rows of the warehouse

`config`, `clock` and `checkpoints` read the settings, the local times and the saved models.
"""

from collections.abc import Iterable

from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.joyrl import layout
from runlake.transforms.readers.joyrl.legacy import read_legacy
from runlake.transforms.readers.joyrl.task import read_task


class JoyRLReader(Reader):
    name = "joyrl"
    looks_for = "logs/, config.yaml, results/*.csv, rewards in .npy files"
    never_opened = r"\d+|best|\w*(actor|critic|q_table|optimizer)\w*"

    def recognise(self, head: Head) -> str | None:
        return layout.recognise(head)

    def claim(self, folder: Folder) -> Iterable[Claim]:
        if files := layout.task_files(folder) or layout.legacy_files(folder):
            yield Claim(folder.location, files)
        for file in layout.lone_files(folder):
            if file not in files:
                yield Claim(file.location, [file])

    def read(self, claim: Claim) -> Iterable[Run]:
        is_legacy = any(layout.legacy_series(file) for file in claim.files)
        return [read_legacy(claim) if is_legacy else read_task(claim)]


READER = JoyRLReader()
