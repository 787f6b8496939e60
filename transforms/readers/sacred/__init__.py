"""Sacred's file observer, `sacred/<n>/`, above all as PyMARL and EPyMARL use it.

The modules, in reading order:

    points  the scalars in metrics.json or info.json
    pymarl  what PyMARL's tags and settings mean, and its event files and weights beside `sacred/`
"""

import re
from collections.abc import Iterable
from typing import Any

from runlake.transforms.kit.series_log import SeriesLog
from runlake.transforms.kit.settings import read_settings
from runlake.transforms.kit.tracker_tags import add_tracked
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers import registry
from runlake.transforms.readers.sacred import pymarl
from runlake.transforms.readers.sacred.points import read_points, utc_seconds

_RECORD = "sacred/run "
"""The kind of run.json is this and the run's start, by which its other files are found."""
_START = re.compile(r'"start_time":\s*"([-\d.:T]+)"')
_NAMES = ("run.json", "config.json", "metrics.json", "info.json")
_STATUS = {"COMPLETED": "finished", "FAILED": "stopped", "INTERRUPTED": "stopped", "TIMEOUT": "stopped"}


class SacredReader(Reader):
    name = "sacred"
    looks_for = "run.json beside metrics.json or info.json"
    never_opened = r".*\.th"
    in_trackers = (pymarl.TRACKED,)

    def recognise(self, head: Head) -> str | None:
        if head.name != "run.json":
            return pymarl.EVENTS.recognise(head)
        if '"artifacts"' not in head.text or '"experiment"' not in head.text:
            return None
        start = _START.search(head.text)
        return _RECORD + (start[1] if start else "")

    def claim(self, folder: Folder) -> Iterable[Claim]:
        if "sacred" in folder.folders and ("models" in folder.folders or "tb_logs" in folder.folders):
            beside = pymarl.Beside(folder)
            below = [folder.folders["sacred"]]
            for child in below:
                below += child.folders.values()
                if _is_run(child):
                    start = utc_seconds((child.files["run.json"].kind or "").removeprefix(_RECORD))
                    yield _claim(child, beside.begun_at(start))
        if _is_run(folder):
            yield _claim(folder, [])
        elif folder.name == "tb_logs":
            yield from pymarl.EVENTS.claim_below(folder)

    def read(self, claim: Claim) -> Iterable[Run]:
        folder = claim.folder
        if "run.json" not in folder.files:
            return pymarl.EVENTS.read(claim)
        record = read_settings(folder.file("run.json"))
        start = utc_seconds(record.get("start_time"))
        log = SeriesLog(read_points(folder), start, None if start is None else f"sacred:{start:.6f}")
        run = Run(_name(claim), marks=log.start_fingerprints, started_at=start)
        times = (utc_seconds(record.get("stop_time") or record.get("heartbeat")), log.ended_at)
        run.ended_at = max(filter(None, times), default=None)
        add_tracked(run, log, read_settings(folder.file("config.json")), [self, *registry().readers.values()])
        # PyMARL leaves with a hard exit, so Sacred may never learn that it was done.
        run.status = _STATUS.get(str(record.get("status")), run.status)
        _add_experiment(run, record.get("experiment"))
        if run.attributes.get(("tracker", "trainer")) == self.name:
            pymarl.add_checkpoints(run, claim)
        else:  # many scripts have Sacred save only their settings, and keep a log of their own
            run.unused = not log.tags and not any(file.problems for file in claim.files)
            run.is_tracker_copy, run.end_is_recorded = True, run.status != "unknown"
        return [run]


def _is_run(folder: Folder) -> bool:
    """Sacred rewrites run.json at every heartbeat, so it may be caught empty. The files beside it then vouch for it."""
    record = folder.files.get("run.json")
    if record is None:
        return False
    has_layout = (
        folder.name.isdigit() and "config.json" in folder.files and not folder.files.keys().isdisjoint(_NAMES[2:])
    )
    return has_layout or (record.kind or "").startswith(_RECORD)


def _claim(folder: Folder, beside: list[File]) -> Claim:
    """A script's own log in the folder may take its settings from config.json too."""
    files = list(filter(None, map(folder.file, _NAMES)))
    shared = [*filter(None, [folder.file("config.json")]), *beside]
    return Claim(folder.location, [*files, *beside], shared=frozenset(file.location for file in shared))


def _name(claim: Claim) -> str:
    """A number alone says little, so the folders between it and `sacred/` are part of the name."""
    _, found, below = claim.location.rpartition("/sacred/")
    return below if found and "/" in below else "/".join(claim.location.split("/")[-2:])


def _add_experiment(run: Run, experiment: Any) -> None:
    """The rest of this section, like `host` and `meta`, is personal."""
    if isinstance(experiment, dict):
        run.experiment = str(experiment.get("name") or "") or None
        version = re.search(r"'sacred==([\w.]+)'", str(experiment.get("dependencies")))
        run.framework_version = version[1] if version else None


READER = SacredReader()
