"""An event file that was copied beside itself, as by a second download, counts once."""

from runlake.transforms.formats.tfevents.segments import EventSegment
from runlake.transforms.model.files import File

_BLOCK_BYTES = 2**20


def without_copies(files: dict[File, list[EventSegment]]) -> dict[File, list[EventSegment]]:
    """Leave out each file with scalars whose bytes are all the start of another's."""
    alike: dict[tuple[float | None, float | None], list[File]] = {}
    kept = dict(files)
    for file in sorted(files, key=lambda file: (-file.size, len(file.name), file.location)):
        if not files[file] or not files[file][0].spans:
            continue
        times = files[file][0].times
        others = alike.setdefault((times.first_record, times.first_scalar), [])
        if any(_starts_with(other, file) for other in others):
            file.report("copy", "repeats another event file of this run, and is counted once", severity="info")
            del kept[file]
        else:
            others.append(file)
    return kept


def _starts_with(longer: File, shorter: File) -> bool:
    try:
        with longer.open() as one, shorter.open() as other:
            sizes = (min(_BLOCK_BYTES, shorter.size - at) for at in range(0, shorter.size, _BLOCK_BYTES))
            return all(one.read(size) == other.read(size) for size in sizes)
    except OSError:
        return False
