"""The logs of Weights & Biases: `framing` finds the records, `records` reads them, and `history` their numbers."""

from runlake.transforms.formats.wandb.history import KeyPoints
from runlake.transforms.formats.wandb.records import LogContent, read_binary_log, read_text_log

__all__ = ["KeyPoints", "LogContent", "read_binary_log", "read_text_log"]
