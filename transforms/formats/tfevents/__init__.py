"""TensorBoard event files, read without TensorFlow: every checksum verified, no point sampled away.

log = read_events(claim, [file for file in claim.files if is_event_file(file)], keep=["charts/return"])
log.add_to(run, step_unit="env_step")
rewards = log.series("charts/return")
"""

from runlake.transforms.formats.tfevents.framing import looks_like_events
from runlake.transforms.formats.tfevents.grouping import Launch
from runlake.transforms.formats.tfevents.log import EventLog, read_events
from runlake.transforms.formats.tfevents.names import is_event_file, time_in_name

__all__ = ["EventLog", "Launch", "is_event_file", "looks_like_events", "read_events", "time_in_name"]
