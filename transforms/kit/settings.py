"""Loading a settings file, looking settings up, and reading whole numbers."""

import re
from typing import Any

import polars as pl

from runlake.transforms.formats.json import read_json
from runlake.transforms.formats.numbers import if_all_whole
from runlake.transforms.formats.yaml import read_yaml
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run

_INTEGER = re.compile(r"\+?\d{1,19}", re.ASCII)
_DECIMAL = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def read_settings(file: File | None) -> dict[Any, Any]:
    """Return the mapping in a `.json` file, or in any other as YAML. Empty if there is no file, or it was reported."""
    if file is None:
        return {}
    document = read_json(file) if file.name.lower().endswith(".json") else read_yaml(file)
    if isinstance(document, dict):
        return document
    if document is not None:
        file.report("malformed", "holds no settings by name")
    return {}


def whole_number(value: Any) -> int | None:
    """Return a count or a seed, however it was saved: 100000, 1e5 or "1e5".

    A fraction and a boolean are none. Nor is a negative number, which trainers write for "not given".
    """
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        value = int(value) if _INTEGER.fullmatch(value) else float(value)
    if type(value) in (int, float) and 0 <= value < 2**63 and value == int(value):
        return int(value)
    return None


def whole_numbers(values: pl.Series) -> pl.Series:
    """Return a column of numbers as Int64, with NULL for a fraction, NaN and infinity. Negative numbers stay."""
    if values.dtype == pl.Float64 and (integers := if_all_whole(values)) is not None:
        return integers
    integers = values.cast(pl.Int64, strict=False)
    inexact = integers != values
    return integers.set(inexact.fill_null(False), None) if inexact.any() else integers


def setting_count(run: Run, *keys: str) -> int | None:
    """Return the first of these settings that is a `whole_number`."""
    numbers = (whole_number(run.settings[key].value) for key in keys if key in run.settings)
    return next((number for number in numbers if number is not None), None)


def setting_text(run: Run, *keys: str) -> str | None:
    """Return, as text, the first of these settings that has a value."""
    values = (run.settings[key].value for key in keys if key in run.settings)
    return next(filter(None, values), None)


def setting_name(run: Run, *keys: str) -> str | None:
    """Return the first of these settings that is a name: text, and not the `<printed form>` of an object."""
    settings = (run.settings[key] for key in keys if key in run.settings)
    texts = (setting.value for setting in settings if setting.value_type == "text")
    return next((text for text in texts if text and not text.startswith("<")), None)
