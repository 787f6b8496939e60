"""TD-MPC2: `logs/<task>/<seed>/<experiment>/eval.csv`. Its settings lie in another tree, among all launches'."""

import re
from collections.abc import Iterable
from typing import Any

from runlake.transforms.formats.table import header_of
from runlake.transforms.formats.text import read_text
from runlake.transforms.kit.folder_reader import FactKeys, FolderReader
from runlake.transforms.kit.logs import Log
from runlake.transforms.kit.phase_tables import PhaseTables
from runlake.transforms.kit.settings import read_settings, setting_count, whole_number
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Episodes, Evaluations, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import BulkFolder, Claim, Head
from runlake.transforms.model.run import Run

_LAYOUT = re.compile(r"/([^/]+)/(\d{1,18})/([^/]+)$", re.ASCII)
_USUAL_LAYOUT = re.compile(r"/logs/[a-z]+(-[a-z0-9]+)+/\d+/[^/]+$", re.ASCII)
_FIRST_ROW = re.compile(r'^"?0\.0\b', re.MULTILINE)
"""It evaluates before it trains, and writes steps as floats."""
_UNSET = "???"
_PERSONAL = ("wandb_entity", "data_dir", "work_dir")


class Tdmpc2Reader(FolderReader[TableLog]):
    name = "tdmpc2"
    looks_for = "logs/<task>/<seed>/<experiment>/eval.csv"
    log = PhaseTables(step=["step"], steps_repeat=False, fingerprint=["episode_reward"])
    tags = Tags(
        step_units={".*": "env_step"},
        episodes=[Episodes("train/episode_reward")],  # in a tracker, or a fork's train.csv
        evaluations=[Evaluations("eval/episode_reward", episode_count_setting="eval_episodes")],
    )
    incidental = r"(enable|disable)_wandb|wandb_\w+|save_\w+|compile"
    facts = FactKeys(environment=["task"], experiment=["exp_name"], seed=["seed"], step_budget=["steps"])
    checkpoints = r"models/(\d+|final)\.pt"
    checkpoint_unit = "env_step"
    bulk_folders = (BulkFolder("eval_video", beside=r"eval\.csv"),)

    @property
    def in_trackers(self) -> list[Tracked]:
        return [Tracked([("task", "simnorm_dim", "num_elites")], self.tags, self.facts, self.incidental, _name_method)]

    def recognise(self, head: Head) -> str | None:
        if head.name != "eval.csv" or header_of(head.text)[:2] != ["step", "episode_reward"]:
            return None
        return self.log_kind if _FIRST_ROW.search(head.text) else None

    def log_files(self, folder: Folder) -> list[File]:
        """A spreadsheet saves the steps as integers. Then only its place tells the table from anybody's."""
        table = folder.files.get("eval.csv")
        if table and table.kind == "csv/table" and _USUAL_LAYOUT.search(folder.location):
            return self.log.files_in(folder)
        return super().log_files(folder) if table else []

    def claim(self, folder: Folder) -> Iterable[Claim]:
        yield from super().claim(folder)
        trees = [folder.folders[name] for name in ("outputs", "multirun") if name in folder.folders]
        if not trees or "logs" not in folder.folders:
            return
        places = [folder.folders["logs"]]
        for _ in ("task", "seed", "experiment"):
            places = [child for place in places for child in place.folders.values()]
        claims = [claim for place in places for claim in FolderReader.claim(self, place)]
        files = [file for tree in trees for file in tree.walk()] if claims else []
        launches = [file for file in files if file.location.endswith("/.hydra/config.yaml")]
        for claim in claims:
            claim.files += launches
            claim.shared = frozenset(file.location for file in launches)
            yield claim

    def settings_of(self, claim: Claim, log: TableLog) -> dict[Any, Any]:
        """Return those of the last training that names this folder, since each one overwrites the table."""
        named = _LAYOUT.search(claim.location)
        launches = [file for file in claim.files if file.location in claim.shared]
        for file in sorted(launches, key=_time_in_path, reverse=True):
            trial = file.stand_in()
            if named and named[1] in (read_text(trial) or "") and _wrote(settings := read_settings(trial), named, log):
                file.accept(trial)
                return {key: value for key, value in settings.items() if value != _UNSET and key not in _PERSONAL}
        return {}

    def complete(self, run: Run, log: TableLog, claim: Claim) -> None:
        _name_method(run, log)
        if named := _LAYOUT.search(claim.location):
            run.experiment = named[3]
            run.infer("environment", named[1])
            run.infer("seed", int(named[2]))
        # The last evaluation lies less than one interval before the end.
        run.status = status_from(run.total_steps, run.step_budget, (setting_count(run, "eval_freq") or 1) - 1)
        for save in run.checkpoints:
            if save.step is None and run.status == "stopped":
                save.superseded = True  # an earlier launch left it
            elif save.step is None:
                run.status, save.is_final = "finished", True
                save.step = save.env_step = run.step_budget
                save.step_unit = "env_step" if run.step_budget else None


def _name_method(run: Run, log: Log) -> None:
    run.algorithm, run.action_repeat, run.may_continue_another = "TD-MPC2", 1, False


def _time_in_path(file: File) -> list[str]:
    return re.split("/(?:outputs|multirun)/", file.location, flags=re.IGNORECASE)[-1].split("/")


def _wrote(settings: dict[Any, Any], named: re.Match[str], log: TableLog) -> bool:
    """Whether a launch trained in this folder, for long enough. One that names a checkpoint only evaluated it."""
    return (
        tuple(str(settings.get(key)) for key in ("task", "seed", "exp_name")) == named.groups()
        and settings.get("checkpoint") in (None, _UNSET)
        and (whole_number(str(settings.get("steps"))) or 0) >= (log.last_step(log.tags) or 0)
    )


READER = Tdmpc2Reader()
