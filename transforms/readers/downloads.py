"""Curves that were saved with TensorBoard's CSV button: one file for each tag, which only the file's name gives."""

import re
from collections.abc import Iterable

import polars as pl

from runlake.transforms.kit.logs import TableFile
from runlake.transforms.kit.own_settings import stem_of
from runlake.transforms.kit.reward_names import choose_rewards, names_other_measure, reward_name, split_name
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Tags
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run

_KIND = "tensorboard-csv/curve"
_TABLE = TableFile("download", step=["Step"], time="Wall time", signatures=[("Wall time", "Step", "Value")])
_NAME = re.compile(r"run[-_](?P<run>.*?)[-_]tag[-_](?P<tag>.+?)(?P<copy> ?\(\d+\))?", re.IGNORECASE)
_UNKNOWN_TAG = "value"


class DownloadReader(Reader):
    name = "tensorboard-csv"
    looks_for = "TensorBoard's CSV downloads (Wall time,Step,Value)"
    fallback = True

    def recognise(self, head: Head) -> str | None:
        return _KIND if _TABLE.recognise(head) else None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        runs: dict[str, dict[str, File]] = {}
        for file in sorted((file for file in folder.files.values() if file.kind == _KIND), key=lambda file: file.name):
            name, tag = _names(file)
            # A renamed loss cannot be told from a run that is named after its loss, and has no reward either way.
            if tag != _UNKNOWN_TAG or not names_other_measure(name):
                runs.setdefault(file.name if tag in runs.get(name, ()) else name, {})[tag] = file
        for files in runs.values():
            choice = choose_rewards(tuple(files))
            yield Claim(files[choice.training or choice.evaluation or min(files)].location, list(files.values()))

    def read(self, claim: Claim) -> Iterable[Run]:
        main = next(file for file in claim.files if file.location == claim.location)
        run = Run(_names(main)[0])
        logs = {_names(file)[1]: _read(claim, file) for file in sorted(claim.files, key=lambda file: file is not main)}
        for tag, log in logs.items():
            if value := log.find("Value"):
                run.add_metrics(log.series(value), tag=tag)
                run.marks += log.start_fingerprints
        run.started_at = min(filter(None, (log.started_at for log in logs.values())), default=None)
        run.ended_at = max(filter(None, (log.ended_at for log in logs.values())), default=None)

        choice = choose_rewards(tuple(tag for tag, log in logs.items() if log.find("Value")))
        choice._replace(candidates=(_UNKNOWN_TAG,) if _UNKNOWN_TAG in logs else choice.candidates).add_to(run)
        if choice.evaluation and (value := logs[choice.evaluation].find("Value")):
            points = logs[choice.evaluation].series(value)
            run.add_evaluations(points.select(pl.exclude("value"), reward="value"))
        return [run]


def _read(claim: Claim, file: File) -> TableLog:
    return _TABLE.read(claim, [file], Tags(mean_reward=["Value"]))


def _names(file: File) -> tuple[str, str]:
    """Return the run's name and the tag. Newer releases, and users, give a file a name with no tag in it."""
    stem, folder = stem_of(file), file.location.split("/")[-2]
    if named := _NAME.fullmatch(stem):
        # A browser numbers a second download, which may be of another run with the same name.
        return (named["run"].strip("._") or folder) + (named["copy"] or ""), named["tag"]
    what = split_name(stem)[0]
    if reward_name(what) and not names_other_measure(stem):
        return stem, what.replace(" ", "_")
    return stem, folder if reward_name(folder) and not names_other_measure(stem) else _UNKNOWN_TAG


READER = DownloadReader()
