"""The settings that verl prints at each launch, as a Python dictionary that other output may interrupt."""

import re
from typing import Any

from runlake.transforms.formats.printed import printed_value
from runlake.transforms.kit.settings import setting_text
from runlake.transforms.kit.tracker_tags import drop_personal
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run

PROCESS = r"\((?:[^()\n]{0,80} )?pid=\d+[^()\n]{0,80}\)"
"""What Ray puts before each line of a process."""
INCIDENTAL = re.compile(
    r"trainer\.(project_name|logger|default_\w+_dir|\w+_data_dir|resume_\w+|save_freq|max_\w+_to_keep|log_\w+"
    r"|del_local_ckpt_after_load)|ray_(init|kwargs)\..*|.*\b(profiler|global_profiler|trace)\..*|.*_seed"
)
_PERSONAL = re.compile(r".*\b(env_vars\..*|\w*(url|address|proxy))")
_START = re.compile(r"\{'(?:actor_rollout_ref': \{|data': \{'train_batch_size')")
_PROCESS = re.compile(f"({PROCESS}) ?")
_LITERALS = re.compile(r"(?:[\s{}\[\](),:]|-?\d[\d.]*+(?:e[-+]\d+)?|True|False|None)*+")
_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_MOST_CHARACTERS = 1_000_000
_ALGORITHMS = {"gae": "PPO", "reinforce_plus_plus": "REINFORCE++", "remax": "ReMax"}
_PARAMETERS = [("actor_rollout_ref.actor.optim.lr", "learning_rate"), ("critic.optim.lr", "critic_learning_rate")]


def add_settings(run: Run, file: File, text: str) -> None:
    """Add those of the last launch."""
    starts = [found.start() for found in _START.finditer(text)]
    if not starts:
        return
    settings: dict[str, Any] = {}
    sections = _sections(text, starts[-1])
    for section in sections:
        values = printed_value("{" + section.rstrip(", ") + "}" * (1 + _open_braces(section)))
        if isinstance(values, dict):
            settings |= values
    if len(settings) < len(sections):
        line = text.count("\n", 0, starts[-1]) + 1
        file.report("bad_value", "its printed settings are damaged, and some were left out", line, "warning")
    run.add_settings(settings, incidental=lambda key: bool(INCIDENTAL.fullmatch(key)), auxiliary=["critic"])
    run.experiment = setting_text(run, "trainer.experiment_name")


def complete(run: Run) -> None:
    """Name the algorithm and the learning rates, and take out what is personal. It serves a tracker's settings too."""
    run.overrule(parameters=_PARAMETERS)
    run.settings = {key: setting for key, setting in run.settings.items() if not _PERSONAL.fullmatch(key)}
    drop_personal(run)
    if estimator := setting_text(run, "algorithm.adv_estimator"):
        run.algorithm = _ALGORITHMS.get(estimator, estimator.upper())


def _sections(text: str, start: int) -> list[str]:
    """Return the text of each outermost key and its value, so that damage costs only one of them."""
    writer = _PROCESS.findall(text, text.rfind("\n", 0, start) + 1, start)[-1:]
    first, *lines = text[start + 1 : start + _MOST_CHARACTERS].split("\n")
    sections = [_PROCESS.split(first)[0]]
    depth = 1 + _open_braces(sections[0])
    for line in lines:
        if depth <= 0 or "Total training steps" in line:
            break
        pieces = _PROCESS.split(line)
        own = [after for process, after in zip(pieces[1::2], pieces[2::2], strict=True) if [process] == writer]
        for piece in filter(_is_part, own if writer else pieces[:1]):
            if piece.startswith(" '"):
                sections.append("")
                depth = 1  # even if the one before has lost a brace
            sections[-1] += piece.strip()
            depth += _open_braces(piece)
    return sections


def _is_part(piece: str) -> bool:
    """Unbuffered output is broken into lines anywhere between two tokens."""
    return (piece.startswith(" ") and piece.lstrip().startswith("'")) or bool(_LITERALS.fullmatch(_TEXT.sub("", piece)))


def _open_braces(text: str) -> int:
    bare = _TEXT.sub("", text)
    return bare.count("{") - bare.count("}")
