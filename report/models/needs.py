"""What a model needs in order to load. The readers cannot say, since a query must not import them."""

import re
from pathlib import Path

from runlake.report.models.saves import Save

_ONE_FILE = ("ml-agents", "sb3", "rl-games")
"""The other files of their saves are copies, or the optimiser's state. Elsewhere they are parts of the model."""
_SETTINGS = {
    "dreamer": ("config.yaml",),
    "joyrl": ("config.yaml",),
    "rl-games": ("params/*.yaml", "config.yaml"),
    "rllib": ("params.json",),
    "rsl-rl": ("params/*.yaml",),
    "sacred": ("config.json",),
    "sample-factory": ("config.json", "cfg.json"),
    "sb3": ("*/args.yml", "*/config.yml", "*/obs_rms.pkl", "*/ret_rms.pkl"),
    "skrl": ("params/*.yaml",),
    "spinningup": ("config.json", "vars.pkl", "vars{step}.pkl"),
}
"""The files in the run's folder from which each trainer builds the network and the environment again."""
_STATISTICS = re.compile(r"(?i).*vec_?norm.*\.pkl")
_OF_A_STEP = re.compile(r"_(\d+)_steps\.pkl$")


def needed_files(save: Save) -> tuple[list[Path], list[str]]:
    """Return the files, the model first, and any warnings about them."""
    files = list(save.model_files if save.framework in _ONE_FILE else save.files)
    warnings: list[str] = []
    for pattern in _SETTINGS.get(save.framework or "", ()):
        files += sorted(save.folder.glob(pattern.format(step=save.step)))
    if save.framework == "sb3":
        statistics, warnings = _normalisation(save)
        files += statistics
    if save.framework == "ml-agents" and files[0].suffix not in (".onnx", ".nn"):
        warnings.append(f"{files[0].name} is the trainer's state. This save has no .onnx for Unity.")
    return list(dict.fromkeys(files)), warnings


def _normalisation(save: Save) -> tuple[list[Path], list[str]]:
    """An SB3 model trained under VecNormalize acts wrongly without those statistics."""
    near = {*save.folder.glob("*.pkl"), *save.folder.glob("*/*.pkl"), *save.files[0].parent.glob("*.pkl")}
    steps = {file: _OF_A_STEP.search(file.name) for file in sorted(near) if _STATISTICS.fullmatch(file.name)}
    own = [file for file, step in steps.items() if step and int(step[1]) == save.step]
    undated = [file for file, step in steps.items() if not step]
    if own or not steps or (undated and save.is_final):
        return own or undated, []
    if undated:
        return undated, [f"{undated[0].name} may hold the statistics of a later step than this model's."]
    return [], [f"The run normalised its observations, but saved no statistics at step {save.step}."]
