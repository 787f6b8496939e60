"""The logs of Weights & Biases: `framing` finds the records, `records` reads them, and `history` their numbers."""

from runlake.transforms.formats.wandb.history import Points
from runlake.transforms.formats.wandb.records import Content, read_binary_log, read_text_log

__all__ = ["Content", "Points", "read_binary_log", "read_text_log"]
