"""Which files make up an ML-Agents run, and the part that each of them plays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from runlake.transforms.formats.table import header_of
from runlake.transforms.formats.tfevents import event_files, event_folders, looks_like_events
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import HEAD_BYTES, Claim, Head

EVENTS = "ml-agents/events"
OLD_EVENTS = "ml-agents/old-events"
STATUS = "ml-agents/status"
CONFIG = "ml-agents/config"
CSV = "ml-agents/csv"

WEIGHTS = (".onnx", ".nn", ".pt")
OLD_MODEL = re.compile(r"model-(\d{1,18})\.(?:ckpt|cptk)\.index", re.ASCII)
TIMERS_ENDING = "_timers.json"
_STATUS_NAME = "training_status.json"
_NO_SUMMARY_BYTES = 256
"""An event file this small has room for a header or a Git LFS pointer, and for nothing that tells its writer."""
_STATUS_START = re.compile(r'[^{]{0,1000}\{\s*"[^"\n]*"\s*:\s*\{')
_CONFIG_SECTIONS = ("\nenv_settings:", "\nengine_settings:", "\ncheckpoint_settings:")


@dataclass
class BehaviorFiles:
    events: list[File] = field(default_factory=list)
    csv: File | None = None


@dataclass
class Layout:
    """A claim's files by their part."""

    status: File | None = None
    config: File | None = None
    timers: File | None = None
    behaviors: dict[str, BehaviorFiles] = field(default_factory=dict)
    unnamed: BehaviorFiles | None = None
    """Files that lie in no behavior's folder: those of the old layout, and lone ones."""
    old_models: list[File] = field(default_factory=list)


def recognise(head: Head) -> str | None:
    if looks_like_events(head.data):
        return _kind_of_events(head.data)
    text = head.text
    if _STATUS_START.match(text):
        lists_checkpoints = '"checkpoints"' in text and '"creation_time"' in text and '"steps"' in text
        if lists_checkpoints or '"stats_format_version"' in text:
            return STATUS
    # Other programs use this name too, so it is enough only for a file that is no whole JSON object.
    if head.name == _STATUS_NAME and len(head.data) < HEAD_BYTES and not text.rstrip().endswith(("}", "]")):
        return STATUS
    if head.name == "configuration.yaml" and all(section in f"\n{text}" for section in _CONFIG_SECTIONS):
        return CONFIG
    if "environment/cumulative reward" in text[:4096].lower() and "steps" in header_of(text):
        return CSV
    return None


def _kind_of_events(data: bytes) -> str | None:
    if b"Hyperparameters" in data and b"time_horizon" in data and b"summary_freq" in data:
        return OLD_EVENTS if b"summary_path" in data else EVENTS
    # Home-made trainers for Unity scenes borrow the reward's tag, so it is not enough.
    return EVENTS if b"Environment/Cumulative Reward" in data and b"Policy/Extrinsic" in data else None


def find_claims(folder: Folder) -> Iterator[Claim]:
    """Yield the folder as a run, the runs of the old layout in it, and its lone files."""
    claims = [*_old_claims(folder), *_old_claims_with_models(folder)]
    taken = {file for claim in claims for file in claim.files}
    if files := _run_files(folder, taken):
        claims.append(Claim(folder.location, files))
        taken.update(files)
    yield from claims
    for file in folder.files.values():
        if file not in taken and file.kind in (STATUS, EVENTS, OLD_EVENTS, CSV):
            timers = [] if file.kind == STATUS else _old_timers(folder, file.name)
            yield Claim(file.location, [file, *timers])


def _old_claims(summaries: Folder) -> Iterator[Claim]:
    """Up to 0.16, `summaries/` holds `<run>_<behavior>/`, `<run>_<behavior>.csv` and `<run>_timers.json`."""
    for child in event_folders(summaries):
        if _has_exit_files(child):
            continue
        events = event_files(child)
        kinds = {file.kind for file in events}
        csv = summaries.files.get(f"{child.name.lower()}.csv")
        by_place = summaries.name.lower() == "summaries" and (EVENTS in kinds or (csv and csv.kind == CSV))
        if OLD_EVENTS in kinds or by_place:
            yield Claim(child.location, [*events, *filter(None, [csv]), *_old_timers(summaries, child.name)])


def _old_claims_with_models(project: Folder) -> Iterator[Claim]:
    """Beside `summaries/` lie `models/<run>/<behavior>/model-<step>.ckpt.*` and `models/<run>/<behavior>.nn`."""
    if "summaries" not in project.folders or "models" not in project.folders:
        return
    models = {
        f"{run_key}_{key}": [
            *(file for file in behavior.files.values() if OLD_MODEL.fullmatch(file.name)),
            *filter(None, [run.files.get(f"{key}.nn")]),
        ]
        for run_key, run in project.folders["models"].folders.items()
        for key, behavior in run.folders.items()
    }
    for claim in _old_claims(project.folders["summaries"]):
        claim.files += models.get(claim.name.lower(), [])
        yield claim


def _old_timers(summaries: Folder, name: str) -> list[File]:
    """Return the timers of the longest run id that `<run>_<behavior>` can start with."""
    parts = name.lower().split("_")
    names = ("_".join(parts[:count]) + TIMERS_ENDING for count in range(len(parts) - 1, 0, -1))
    return [summaries.files[name] for name in names if name in summaries.files][:1]


def _run_files(folder: Folder, taken: set[File]) -> list[File]:
    """Return the files of the run that this folder is. Empty if it is none."""
    certain = _has_exit_files(folder)
    files = _own_events(folder, certain)
    for child in folder.folders.values() if certain else event_folders(folder):
        events = _own_events(child, certain)
        if events and events[0] not in taken and not _has_exit_files(child):
            files += events + _weights(child)
            if csv := folder.files.get(f"{child.name.lower()}.csv"):
                files.append(csv)
        elif certain and not _has_exit_files(child):
            files += _weights(child)
    if not (files or certain):
        return []
    files += filter(None, _exit_files(folder))
    if certain:
        files += [file for key, file in folder.files.items() if key.endswith(".csv") and file.kind == CSV]
    return list(dict.fromkeys(files + _weights(folder)))


def _exit_files(folder: Folder) -> tuple[File | None, File | None, File | None]:
    """Return the status, the configuration and the timers, which are written when the trainer exits."""
    logs = folder.folders.get("run_logs", folder)
    return logs.files.get(_STATUS_NAME), folder.files.get("configuration.yaml"), logs.files.get("timers.json")


def _has_exit_files(folder: Folder) -> bool:
    status, config, timers = _exit_files(folder)
    return bool(("run_logs" in folder.folders and (status or timers)) or (config and config.kind == CONFIG))


def _own_events(folder: Folder, in_run: bool) -> list[File]:
    """Return a folder's event files if ML-Agents wrote them. Inside a run, so are those that show no writer."""
    files = event_files(folder)
    if any(file.kind in (EVENTS, OLD_EVENTS) for file in files):
        return files
    return files if in_run and all(file.size < _NO_SUMMARY_BYTES or file.kind is None for file in files) else []


def _weights(folder: Folder) -> list[File]:
    return [file for file in folder.files.values() if file.name.lower().endswith(WEIGHTS)]


def sort_files(claim: Claim) -> Layout:
    """Tell the part of each claimed file."""
    root = claim.folder
    layout = Layout(*_exit_files(root))
    for child in root.folders.values():
        if events := event_files(child):
            layout.behaviors[child.name] = BehaviorFiles(events)
        elif any(file.name.startswith(f"{child.name}-") for file in _weights(child)):
            layout.behaviors[child.name] = BehaviorFiles()
    for key, file in root.files.items():
        if key.endswith(".csv"):
            behavior = root.folders[key[:-4]].name if key[:-4] in root.folders else file.name[:-4]
            layout.behaviors.setdefault(behavior, BehaviorFiles()).csv = file

    unnamed = BehaviorFiles(event_files(root))
    below = set(root.walk())
    for file in claim.files:
        if file in below:
            continue
        if file.location != claim.location and file.name.lower().endswith(TIMERS_ENDING):
            layout.timers = file
        elif not claim.lone and (OLD_MODEL.fullmatch(file.name) or file.name.lower().endswith(".nn")):
            layout.old_models.append(file)
        elif file.kind in (EVENTS, OLD_EVENTS):
            unnamed.events.append(file)
        elif file.kind == CSV or not claim.lone:
            unnamed.csv = file
        else:
            layout.status = file
    if unnamed.events or unnamed.csv:
        layout.unnamed = unnamed
    return layout
