"""The checkpoints in `nn/`, where the saves of all launches under one name pile up."""

import math
import re

import polars as pl

from runlake.transforms.kit.checkpoints import relative_path
from runlake.transforms.kit.events import EventLog
from runlake.transforms.kit.settings import whole_number
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Checkpoint, Run

UNLOGGED_EPOCHS = 3
"""An event file may lack this many epochs at its end."""
_SAVE = re.compile(
    r"""nn/(?P<last>last_)?.*?(?P<unit>ep|frame)_?(?P<step>\d{1,18})_?rew_?
        (?P<list>[_[]\ *)?(?P<reward>-?(\d+\.?\d*(e[-+]?\d+)?|inf|nan)).*\.pth""",
    re.VERBOSE | re.IGNORECASE,
)
"""At the end of the budget the score is printed as a list. A save without `last_` ends a training that won."""


def add_saves(run: Run, log: EventLog, claim: Claim, epochs: int | None, best_after: int | None) -> None:
    """`epochs` is the budget, and `best_after` the epoch from which the trainer keeps its best weights."""
    folder = claim.folder.folder("nn")
    paths = sorted(relative_path(file, claim.location) for file in (folder.files.values() if folder else ()))
    saves: dict[tuple[object, ...], Checkpoint] = {}
    for path in paths:
        if not (named := _SAVE.fullmatch(path)):
            saves[path,] = Checkpoint(path=path, file_exists=True)
            continue
        new = _checkpoint(run, path, named)
        save = saves.setdefault((new.step, new.step_unit, f"{new.reward or 0:.5g}"), new)
        if save is not new:
            save.other_paths.append(path)
        ends = named["list"] or not named["last"] or save.step_unit == "env_step" or save.step == epochs
        went_on = save.env_step is not None and save.env_step < (run.total_steps or 0)
        save.is_final |= bool(ends) and not went_on
    run.checkpoints = sorted(saves.values(), key=lambda save: (save.step is None, save.step))

    means = log.series("rewards/iter")
    if means["superseded"].any():
        for save in run.checkpoints:
            save.superseded = _is_superseded(save, means)
            save.is_final &= not save.superseded
    unnumbered = [save for save in run.checkpoints if save.step is None]
    if len(unnumbered) == 1 and best_after is not None:
        _place_best(run, unnumbered[0], means.filter(means["step"] >= best_after))


def _checkpoint(run: Run, path: str, named: re.Match[str]) -> Checkpoint:
    save = Checkpoint(path=path, file_exists=True)
    if named["unit"].lower() == "ep":
        _set_epoch(run, save, int(named["step"]))
    else:
        save.step, save.step_unit, save.env_step = int(named["step"]), "env_step", int(named["step"])
    if math.isfinite(reward := float(named["reward"])):  # -inf stands for "no episode has ended"
        save.reward, save.reward_kind = reward, "mean"
    return save


def _set_epoch(run: Run, save: Checkpoint, epoch: int) -> None:
    save.step, save.step_unit = epoch, "epoch"
    if run.step_scale:
        save.env_step, save.env_step_estimated = whole_number(epoch * run.step_scale.size), "step_size" in run.inferred


def _is_superseded(save: Checkpoint, means: pl.DataFrame) -> bool:
    """A save belongs to the launch whose mean at that epoch is nearest to the score in its name."""
    if save.step is None or save.step_unit != "epoch" or save.reward is None:
        return False
    near = means.filter(means["step"].is_between(save.step - UNLOGGED_EPOCHS, save.step)).unique("launch", keep="last")
    near = near.sort("superseded")  # launches with one seed can tie, and then the save is also the counted one's
    nearest = (near["value"] - save.reward).abs().arg_min()
    return nearest is not None and bool(near["superseded"][nearest])


def _place_best(run: Run, best: Checkpoint, means: pl.DataFrame) -> None:
    """`<name>.pth` is written at each new high of a launch's mean, so the last launch to get that far wrote it."""
    own = means.filter(means["launch"] == means["launch"].max()) if means.height else means
    if (at := own["value"].arg_max()) is None or not math.isfinite(own["value"][at]):
        return
    highs, best.superseded = [(own["value"][at], own["step"][at])], own["superseded"][at]
    if not best.superseded:  # a save's name may show a higher mean in the epochs that were never written
        late = (save for save in run.checkpoints if save.step_unit == "epoch" and not save.superseded)
        highs += [(save.reward, save.step) for save in late if save.reward and save.step > own["step"][-1]]
    (best.reward, epoch), best.reward_kind = max(highs), "mean"
    _set_epoch(run, best, epoch)
