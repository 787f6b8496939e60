"""Which files are verl's logs, and which saves belong to them. Only the project's and experiment's names link those."""

import re
from collections.abc import Iterator

from runlake.core.paths import relative
from runlake.transforms.formats.tfevents import event_files, looks_like_events
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head
from runlake.transforms.model.run import Checkpoint

CONSOLE, JSON_LINES, EVENTS = "verl/console", "verl/json-lines", "verl/events"

_OWN_TAG = r"critic/score/mean|val-core/|val/test_score/"
_TAG_IN_EVENTS = re.compile(_OWN_TAG.encode())
_RECORD = re.compile(rf'^\{{(?=.*"step":).*"data": ?\{{.*"({_OWN_TAG})', re.MULTILINE)
_PRINTED = re.compile(
    rf"(?:^|[)\]] )(\{{'actor_rollout_ref': \{{|step:\d+ - (.* - )?({_OWN_TAG}|train/loss:\S+ - train/lr))",
    re.MULTILINE,
)
_DOCUMENTS = (".md", ".rst", ".json", ".yaml", ".yml", ".diff", ".patch")
"""Manuals and notes quote a log's lines."""
_TRACKER_FILES = re.compile(r".*/(offline-)?run-\d{8}_\d{6}-[^/]+/files")
_SAVE = re.compile(r"(.*/checkpoints/[^/]+/[^/]+/global_step_(\d{1,18}))/.*", re.IGNORECASE | re.ASCII)


def kind_of(head: Head) -> str | None:
    if looks_like_events(head.data):
        return EVENTS if _TAG_IN_EVENTS.search(head.data) else None
    text = head.text
    if '"data":' in text and _RECORD.search(text):
        return JSON_LINES
    if ("step:" in text or "'actor_rollout_ref'" in text) and not head.name.endswith(_DOCUMENTS):
        return CONSOLE if _PRINTED.search(text) else None
    return None


def claims_in(folder: Folder) -> Iterator[Claim]:
    if "checkpoints" in folder.folders:
        yield from _with_saves(folder)
    if events := _events_in(folder):
        yield Claim(folder.location, events)
    for file in folder.files.values():
        # W&B keeps what was printed beside its own, exact log.
        if file.kind == JSON_LINES or (file.kind == CONSOLE and not _TRACKER_FILES.fullmatch(folder.location)):
            yield Claim(file.location, [file])


def checkpoints_of(claim: Claim) -> list[Checkpoint]:
    """A lone log's paths start at the folder in which verl ran."""
    start = claim.location.rsplit("/", 2)[0] if claim.lone else claim.location
    saves = {int(found[2]): found[1] for found in map(_SAVE.fullmatch, claim.shared) if found}
    return [Checkpoint(step, "update", path=relative(saves[step], start), file_exists=True) for step in sorted(saves)]


def _with_saves(top: Folder) -> Iterator[Claim]:
    """Claim the logs of each `checkpoints/<project>/<experiment>` in the folder where verl ran."""
    for project in top.folders["checkpoints"].folders.values():
        for experiment in project.folders.values():
            if "latest_checkpointed_iteration.txt" not in experiment.files:
                continue
            saves = [file for file in experiment.walk() if _SAVE.fullmatch(file.location)]
            shared, path = frozenset(file.location for file in saves), f"{project.name}/{experiment.name}"
            if (folder := top.folder(f"tensorboard_log/{path}")) and (events := _events_in(folder)):
                yield Claim(folder.location, [*events, *saves], shared=shared)
            if (file := top.file(f"{path}.jsonl")) and file.kind == JSON_LINES:
                yield Claim(file.location, [file, *saves], shared=shared)


def _events_in(folder: Folder) -> list[File]:
    files = event_files(folder)
    return files if any(file.kind == EVENTS for file in files) else []
