"""Any other folder of event files. Nothing says what its tags or steps mean, so no reward or unit is guessed."""

import re

from runlake.transforms.formats.tfevents import looks_like_events
from runlake.transforms.kit.events import EventLog, read_events
from runlake.transforms.kit.folder_reader import FolderReader
from runlake.transforms.kit.logs import EventFiles
from runlake.transforms.kit.settings import setting_count
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head
from runlake.transforms.model.run import Run

_HPARAMS_FOLDER = re.compile(r"\d{10}\.\d+", re.ASCII)
"""`add_hparams` of PyTorch and tensorboardX writes into a subfolder that is named by the time."""
_GENERAL_NAME = re.compile(
    r"logs?|summary|summaries|events|tb|tb_?logs?|tensorboard|train|validation|eval|test|version_\d+", re.IGNORECASE
)


class TensorBoardReader(FolderReader[EventLog]):
    name = "tensorboard"
    looks_for = "any other event files (events.out.tfevents.*)"
    fallback = True
    log = EventFiles()

    def recognise(self, head: Head) -> str | None:
        return self.log_kind if looks_like_events(head.data) else None

    def log_files(self, folder: Folder) -> list[File]:
        events = self.log.files_in(folder)
        # Several such subfolders are a sweep that shares one writer, and each is then a run.
        timed = [child for child in folder.folders.values() if _HPARAMS_FOLDER.fullmatch(child.name)]
        return [*events, *self.log.files_in(timed[0])] if events and len(timed) == 1 else events

    def read_log(self, claim: Claim, files: list[File]) -> EventLog:
        """Leave the subfolder to `complete`: its writer is no launch of the training."""
        return read_events(claim, files if claim.lone else claim.folder.files.values())

    def complete(self, run: Run, log: EventLog, claim: Claim) -> None:
        _add_notes(run, log)
        for below in claim.folder.folders.values():
            summary = read_events(claim, below.files.values())
            summary.add_to(run)
            _add_notes(run, summary)
        run.seed = setting_count(run, "seed")

        names = claim.location.split("/")
        parent = names[-2] if len(names) > 1 else ""
        if parent and _GENERAL_NAME.fullmatch(claim.name):
            run.name = f"{parent}/{claim.name}"
        run.experiment = parent


def _add_notes(run: Run, log: EventLog) -> None:
    run.add_settings(log.hparams)
    for tag, text in log.texts.items():
        run.add_attribute("text", tag.removesuffix("/text_summary"), text)


READER = TensorBoardReader()
