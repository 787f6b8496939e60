"""All that another package needs to add a reader. docs/extending.md has a worked example."""

from runlake.transforms.formats.json import read_json, read_json_lines
from runlake.transforms.formats.table import read_table
from runlake.transforms.formats.text import read_text
from runlake.transforms.formats.yaml import read_yaml
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Checkpoint, Run

__all__ = [
    "Checkpoint",
    "Claim",
    "File",
    "Folder",
    "Head",
    "Reader",
    "Run",
    "read_json",
    "read_json_lines",
    "read_table",
    "read_text",
    "read_yaml",
]
