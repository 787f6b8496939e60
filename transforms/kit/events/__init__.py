"""The event files of one run as a log: its launches, its series, and its rows of `metrics`.

log = read_events(claim, [file for file in claim.files if is_event_file(file)], keep=["charts/return"])
log.add_to(run, step_unit="env_step")
rewards = log.series("charts/return")
"""

from runlake.transforms.kit.events.grouping import Launch
from runlake.transforms.kit.events.log import EventLog, read_events

__all__ = ["EventLog", "Launch", "read_events"]
