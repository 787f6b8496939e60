"""Ray RLlib, on the old and the new API stack, and other trials of Ray Tune.

The modules, in reading order:

    logs     result.json, progress.csv or the event files, read into the one shape that `results` defines
    trial    those results as a run, with the help of `config`, `episodes` and `checkpoints`
"""

from collections.abc import Iterable

from runlake.transforms.formats.table import header_of
from runlake.transforms.formats.tfevents import is_event_file, looks_like_events
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.rllib.checkpoints import checkpoint_folders
from runlake.transforms.readers.rllib.logs import EVENTS, PROGRESS, RESULT
from runlake.transforms.readers.rllib.trial import read_trial

_OWN_KEYS = ("iterations_since_restore", "time_this_iter_s")
_TELLING_KEYS = (*_OWN_KEYS, "episode_reward_mean", "episode_return_mean")
_OWN_NAMES = ("result.json", "progress.csv", "params.json", "error.txt")


class RllibReader(Reader):
    name = "rllib"
    looks_for = "result.json, progress.csv"
    never_opened = r".*\.tune_metadata|checkpoint-\d+"

    def recognise(self, head: Head) -> str | None:
        if looks_like_events(head.data):
            return EVENTS if b"ray/tune/" in head.data else None
        text = head.text
        lowered = text[: text.rfind("_") + max(map(len, _TELLING_KEYS))].lower()  # numbers need no search
        if not any(key in lowered for key in _TELLING_KEYS):
            return None
        first = text[text.find("{") :].partition("\n")[0]
        if first.startswith('{"'):
            # Tune's own keys come last, and long lists of episodes can push them out of sight.
            long = head.name == "result.json" and not first.endswith("}") and '"episode_len_mean"' in first
            own = any(f'"{key}"' in first for key in _OWN_KEYS) and '"training_iteration"' in first
            if (long or own) and not head.name.startswith("experiment_state"):
                return RESULT
        columns = header_of(text)
        # A table of several trials, as `get_dataframe` makes, has their folders in it.
        is_trial = "training_iteration" in columns and "logdir" not in columns
        return PROGRESS if is_trial and any(key in columns for key in _OWN_KEYS) else None

    def claim(self, folder: Folder) -> Iterable[Claim]:
        named = [folder.files[name] for name in _OWN_NAMES if name in folder.files]
        events = [file for file in folder.files.values() if is_event_file(file)]
        is_trial = any(file.kind in (RESULT, PROGRESS, EVENTS) for file in [*named, *events])
        if not is_trial and "params.json" in folder.files and (result := folder.files.get("result.json")):
            # A trial that never reported, or whose results cannot be read. Other programs use these two names too.
            is_trial = result.size == 0 or "params.pkl" in folder.files or (result.size < 160 and bool(events))
        files = []
        if is_trial:
            files = [file for file in named if file.kind is None or file.kind.startswith("rllib/")]
            files += [file for file in events if file.kind == EVENTS or file.size < 160]
            files += [file for child in checkpoint_folders(folder) for file in child.walk()]
            yield Claim(folder.location, files)
        taken = set(files)
        for file in list(folder.files.values()):
            if file not in taken and file.kind in (RESULT, PROGRESS, EVENTS):
                yield Claim(file.location, [file])

    def read(self, claim: Claim) -> Iterable[Run]:
        return [read_trial(claim)]


READER = RllibReader()
