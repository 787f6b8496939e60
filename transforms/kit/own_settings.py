"""The settings of a home-made log: a file beside it, or arguments that it logged as text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from runlake.transforms.formats.printed import printed_table, printed_value
from runlake.transforms.kit.reward_names import split_name, words_of
from runlake.transforms.kit.settings import read_settings, setting_count, setting_name
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run

_ENDINGS = (".json", ".yaml", ".yml")
_SETTINGS_WORD = re.compile(
    r"\b(config(uration)?s?|conf|cfg|(hyper ?|h)?param(eter)?s|args|arguments|settings|opt(ion)?s?|variant|flags)\b"
)
_GENERAL_WORD = re.compile(r"\b(run|exp|experiment|used|resolved|saved|full|results?|metrics|progress)\b")
_SEED = re.compile(r"\b(seed|s) \d+\b")
_INCIDENTAL = re.compile(
    r"(.*[._-])?((.*_)?seeds?|seed_.*|\w*(dir|directory|path|folder)|(log|out|output|save|csv|config)_?file(name)?"
    r"|device|gpu_?ids?|date|datetime|(start|end|created)_(time|at)|run_(id|name|number)|wandb.*|host(name)?|pid)",
    re.IGNORECASE,
)
_PLACE = re.compile(r"([A-Za-z]:[\\/]|\.{0,2}/|~/).*|.*(seed[-_=]?\d|20\d\d-?\d\d-?\d\d[-_T ]\d\d).*", re.IGNORECASE)
"""A value that is a path, or a name with a seed or a time in it."""
_SECTION = r"((config|cfg|args|params|general|train|training|experiment|run)\.)?"
_ALGORITHM = re.compile(_SECTION + r"(algo|algorithm|alg)([._]name)?", re.IGNORECASE)
_ENVIRONMENT = re.compile(_SECTION + r"((env|environment)\.)?((env|environment|gym)([._]?(id|name))?)", re.IGNORECASE)
_RUN_SEED = re.compile(_SECTION + r"(random_)?seed", re.IGNORECASE)


def settings_files(folder: Folder, logs: Sequence[str]) -> list[File | None]:
    """Return, for each of a folder's logs by its name, the one file that clearly holds its settings.

    A file is a log's if it is named after it, with or without its seed. One that is named after none, such as
    config.json, is theirs only if all logs are seeds of one experiment: it may have been overwritten by the last.
    """
    documents = [file for name, file in folder.files.items() if name.endswith(_ENDINGS) and file.size]
    if not documents:
        return [None] * len(logs)
    by_owner: dict[str, list[File]] = {}
    for file in documents:
        stem = " ".join(words_of(stem_of(file)))
        # Under a log's own name, JSON is as often its results.
        if (_SETTINGS_WORD.search(stem) or not file.name.lower().endswith(".json")) and file.kind is None:
            owner = _owner(_SETTINGS_WORD.sub("", stem))
            if owner or _SETTINGS_WORD.search(stem):
                by_owner.setdefault(owner, []).append(file)
    owners = [_owner(log) for log in logs]
    common = [""] if len({_without_seed(owner) for owner in owners}) == 1 else []

    def file_of(owner: str) -> File | None:
        names = [*filter(None, (owner, _without_seed(owner))), *common]
        files = next((by_owner[name] for name in names if name in by_owner), [])
        return files[0] if len(files) == 1 else None

    return list(map(file_of, owners))


def with_settings(claim: Claim, file: File | None) -> Claim:
    """Add a settings file to a claim. Other logs may have it too."""
    if file:
        claim.files.append(file)
        claim.shared = frozenset({file.location})
    return claim


def add_file_settings(run: Run, claim: Claim) -> None:
    """Add what the file that `with_settings` added holds. A seed in the log's own name goes before the file's."""
    for file in claim.files:
        if file.location in claim.shared:
            names_seed = _SEED.search(_owner(claim.name)) and claim.lone and not _SEED.search(_owner(file.name))
            add_own_settings(run, read_settings(file), with_seed=not names_seed)


def logged_arguments(texts: Mapping[str, str]) -> dict[Any, Any]:
    """Return the settings in texts such as `hyperparameters`: a Markdown table, or a printed dict or Namespace."""
    settings: dict[Any, Any] = {}
    for tag, text in texts.items():
        if _SETTINGS_WORD.search(" ".join(words_of(tag))):
            printed = printed_value(text.strip())
            rows = printed_table(text)
            settings |= printed if isinstance(printed, dict) else {key: printed_value(rows[key]) for key in rows}
    return settings


def add_own_settings(run: Run, values: Mapping[Any, Any], with_seed: bool = True) -> None:
    """Add settings whose keys are anybody's, and take the algorithm, environment and seed from the usual ones."""
    if not values:
        return
    run.add_settings(values, incidental=lambda key: bool(_INCIDENTAL.fullmatch(key)))
    for key, setting in run.settings.items():
        if setting.value_type == "text" and _PLACE.fullmatch(setting.value or ""):
            run.settings[key] = setting._replace(incidental=True)
    take_facts(run, with_seed)


def take_facts(run: Run, with_seed: bool = True) -> None:
    """Fill in the algorithm, environment and seed from the settings that usually hold them."""
    run.algorithm = run.algorithm or setting_name(run, *filter(_ALGORITHM.fullmatch, run.settings))
    run.environment = run.environment or setting_name(run, *filter(_ENVIRONMENT.fullmatch, run.settings))
    if run.seed is None and with_seed:
        run.seed = setting_count(run, *sorted(filter(_RUN_SEED.fullmatch, run.settings), key=len))


def stem_of(file: File) -> str:
    return file.name.rpartition(".")[0] or file.name


def experiment_words(name: str) -> str:
    """Return what a log's name or path says of its experiment. It is the same for all seeds."""
    return _without_seed(_owner(name))


def names_a_seed(name: str) -> bool:
    return bool(_SEED.search(_owner(name)))


def _owner(name: str) -> str:
    """Return the words of a name that say whose file it is, and not what it holds."""
    return " ".join(_GENERAL_WORD.sub("", split_name(name)[1]).split())


def _without_seed(owner: str) -> str:
    return " ".join(_SEED.sub("", owner).split())
