"""TensorBoard event files, decoded without TensorFlow: every checksum verified, no point sampled away.

`kit.events` makes a run's log of them.
"""

from runlake.transforms.formats.tfevents.framing import looks_like_events
from runlake.transforms.formats.tfevents.names import event_files, event_folders, is_event_file, time_in_name

__all__ = ["event_files", "event_folders", "is_event_file", "looks_like_events", "time_in_name"]
