"""All that another package needs to add a reader. docs/extending.md has a worked example."""

from runlake.flows.read_folder import read_folder
from runlake.transforms.formats.json import read_json, read_json_lines
from runlake.transforms.formats.table import read_table
from runlake.transforms.formats.text import read_text
from runlake.transforms.formats.yaml import read_yaml
from runlake.transforms.kit.folder_reader import FactKeys, FolderReader, SettingsFile
from runlake.transforms.kit.logs import EventFiles, JsonLines, TableFile
from runlake.transforms.kit.settings import setting_count, setting_text
from runlake.transforms.kit.tags import Episodes, Evaluations, StepSize, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import BulkFolder, Claim, Head, Reader
from runlake.transforms.model.run import Checkpoint, Run

__all__ = [
    "BulkFolder",
    "Checkpoint",
    "Claim",
    "Episodes",
    "Evaluations",
    "EventFiles",
    "FactKeys",
    "File",
    "Folder",
    "FolderReader",
    "Head",
    "JsonLines",
    "Reader",
    "Run",
    "SettingsFile",
    "StepSize",
    "TableFile",
    "Tags",
    "Tracked",
    "read_folder",
    "read_json",
    "read_json_lines",
    "read_table",
    "read_text",
    "read_yaml",
    "setting_count",
    "setting_text",
]
