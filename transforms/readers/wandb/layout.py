"""Which files are a W&B run's. A script's own logs in the run's folder are left to their readers."""

import re
from collections.abc import Iterator

from runlake.transforms.formats.tfevents import is_event_file
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import BulkFolder, Claim

TEXT_LOG = "wandb-history.jsonl"
SUMMARY = "wandb-summary.json"
WEIGHTS = re.compile(r"(?:.*/)?(?:[^/]*[_-](\d+)(?:_steps)?|[^/]*)\.(?:pth?|zip|ckpt|safetensors|h5|onnx)", re.I)

_RUN_FOLDER = r"(?:offline-|dry)?run-\d{8}_\d{6}-[^/]+"
BULK_FOLDERS = (
    BulkFolder("media|code", within=f"{_RUN_FOLDER}/files"),
    BulkFolder("logs|tmp", beside=r"run-.+\.wandb", within=_RUN_FOLDER),
    BulkFolder("media|code", beside=re.escape(TEXT_LOG), within=_RUN_FOLDER),
)
_OWN_FILES = re.compile(
    r"config\.yaml|wandb-(summary\.json|metadata\.json|events\.jsonl)|output\.log|requirements\.txt"
    r"|conda-environment\.yaml|(upstream_)?diff(_\w+)?\.patch"
)


def is_binary_log(file: File) -> bool:
    return file.name.lower().endswith(".wandb") and not file.name.startswith(".")


def find_claims(folder: Folder) -> Iterator[Claim]:
    logs = [file for name, file in folder.files.items() if name.endswith(".wandb") and is_binary_log(file)]
    if len(logs) == 1 and ("files" in folder.folders or re.match(_RUN_FOLDER, folder.name)):
        yield _run_claim(folder, logs[0], folder.folders.get("files"))
    elif logs:
        yield from (Claim(log.location, [log]) for log in logs)
    elif TEXT_LOG in folder.files:
        yield _run_claim(folder, folder.files[TEXT_LOG], folder)
    elif summary := folder.files.get(SUMMARY):
        yield Claim(summary.location, [summary])


def _run_claim(folder: Folder, log: File, saved: Folder | None) -> Claim:
    """`saved` is the folder that the script knows as `wandb.run.dir`."""
    if saved is None:
        return Claim(folder.location, [log])
    own = [file for name, file in saved.files.items() if _OWN_FILES.fullmatch(name)]
    events = list(filter(is_event_file, saved.walk()))
    # W&B links to the event files that it copies. Git and archives turn such a link into a line of text.
    shared = [file for file in events if file.kind or not file.size]
    weights = [file for file in saved.walk() if WEIGHTS.fullmatch(file.name) and file not in events]
    locations = frozenset(file.location for file in (*shared, *weights))
    return Claim(folder.location, [log, *own, *events, *weights], shared=locations)
