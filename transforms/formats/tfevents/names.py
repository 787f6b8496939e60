"""What an event file's name says: `events.out.tfevents.<time>.<host>[.<pid>.<n>[.v2]]`."""

import re

from runlake.transforms.model.files import File, Folder

_IN_EVERY_NAME = re.compile("tfevents")
_TIME = re.compile(r"tfevents\.(\d{9,11})(?!\d)", re.IGNORECASE | re.ASCII)
_WRITER = re.compile(r"tfevents\.\d+\.(.+)\.(\d+)\.(\d+)(?:\.v2)?$", re.IGNORECASE | re.ASCII)
_ADDRESS = re.compile(r"tfevents\.\d+\.\d+\.\d+\.\d+\.\d+$", re.IGNORECASE | re.ASCII)

# What profilers, uploaders, downloads and users leave beside an event file, under its name.
# fmt: off
_OTHER_ENDINGS = (
    ".profile-empty", ".sagemaker-uploaded", ".sagemaker-uploading", "zone.identifier", ".crc", ".dvc", ".lock",
    ".metadata", ".crdownload", ".part", ".csv", ".json", ".txt", ".png", ".zip", ".gz",
)
# fmt: on


def is_event_file(file: File) -> bool:
    """Whether the file is named as an event file is."""
    return is_event_name(file.name.lower())


def is_event_name(name: str) -> bool:
    """The same for a name in lower case."""
    return "tfevents" in name and not name.startswith(".") and not name.endswith(_OTHER_ENDINGS)


def event_files(folder: Folder) -> list[File]:
    return list(filter(is_event_file, folder.files.values())) if folder.may_have(_IN_EVERY_NAME) else []


def event_folders(folder: Folder) -> list[Folder]:
    """Return the subfolders that have event files."""
    return list(filter(event_files, folder.folders_that_may_have(_IN_EVERY_NAME)))


def time_in_name(file: File) -> int | None:
    """Return when the file was opened, in epoch seconds, if its name says so."""
    found = _TIME.search(file.name)
    return int(found[1]) if found else None


def writer_in_name(file: File) -> tuple[str, int, int] | None:
    """Return the host, the process and its count of writers, if the name has them. The host must not be stored."""
    found = None if _ADDRESS.search(file.name) else _WRITER.search(file.name)
    return (found[1], int(found[2]), int(found[3])) if found else None
