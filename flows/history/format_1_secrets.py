"""Taking the secrets out of the settings and attributes of format 1, and out of the `config_id` that hashed them."""

import re
from collections.abc import Iterator

import polars as pl

from runlake.flows.history.records import RunRecord
from runlake.flows.history.state import State
from runlake.transforms import frames
from runlake.transforms.model import secrets
from runlake.transforms.model.redaction import needs_redacting, redact_attribute, redact_settings
from runlake.transforms.model.settings import Setting, config_id

# How the readers that wrote format 1 named an experiment. These stay as they are when today's readers change.
_SEED = re.compile(r"(?<![a-z])seed[-_=]?\d+", re.IGNORECASE)
_TIME_OR_SEED = re.compile(rf"\d{{4}}-\d\d-\d\d_\d\d-\d\d-\d\d|{_SEED.pattern}", re.IGNORECASE)
_RLLIB_SUFFIX = re.compile(r"_([0-9a-f]{5}_\d{5}|[0-9a-f]{8}|\d+_.*\d{4}-\d\d-\d\d|\d{4}-\d\d-\d\d)_.*")
_CLEANRL_FOLDER = re.compile(r".+?__(.+)__\d{1,18}__\d{10}", re.ASCII)
_SPINNINGUP_FOLDER = re.compile(r"(?:\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d-)?(.+)_s\d{1,18}", re.ASCII)


def redact_configs(rows: pl.DataFrame, state: State) -> pl.DataFrame:
    """`rows` are all the settings of some runs. The records of those that had a secret get their new `config_id`."""
    columns = ["key", *Setting._fields]
    distinct = rows.select(columns).unique()
    is_secret = [needs_redacting((key, Setting(*rest))) for key, *rest in distinct.iter_rows()]
    secret_rows = distinct.filter(pl.Series(is_secret, dtype=pl.Boolean))
    holders = rows.join(secret_rows, on=columns, how="semi", nulls_equal=True)["run_id"]
    is_held = pl.col("run_id").is_in(holders.implode())
    redacted = []
    for (run_id,), own in rows.filter(is_held).group_by("run_id", maintain_order=True):
        before = {key: Setting(*rest) for key, *rest in own.select(columns).iter_rows()}
        after = redact_settings(before)
        record = state.runs[run_id]
        _identify_again(record, state.claims[record.claim].location, before, after)
        redacted += [(run_id, key, *setting, None) for key, setting in after.items()]
    return pl.concat([rows.filter(~is_held), frames.from_rows("configs", redacted)], how="diagonal")


def redact_attributes(rows: pl.DataFrame) -> pl.DataFrame:
    pairs = rows.select("key", "value").rows()
    return rows.with_columns(
        key=pl.Series([secrets.mask(key) for key, _ in pairs], dtype=pl.String),
        value=pl.Series([redact_attribute(key, value) for key, value in pairs], dtype=pl.String),
    )


def _identify_again(record: RunRecord, location: str, before: dict[str, Setting], after: dict[str, Setting]) -> None:
    """Format 1 lacks the experiment's name, but only the right one gives the old id. If none does, the id stays."""
    record.as_read["config_id"] = config_id(after)
    for experiment in _possible_experiments(record.row["name"], location, before):
        if config_id(before, experiment) == record.row["config_id"]:
            record.as_read["experiment"] = experiment and secrets.mask(experiment)
            record.row["config_id"] = config_id(after, record.as_read["experiment"])
            return


def _possible_experiments(name: str, location: str, settings: dict[str, Setting]) -> Iterator[str | None]:
    yield None
    folders = ["", "", *location.split("/")]
    yield from (name, _SEED.sub("", name), *reversed(folders))
    for parent, trial in (folders[-2:], folders[-3:-1]):  # the location may be a lone file in the trial's folder
        yield f"{_TIME_OR_SEED.sub('', parent)}/{_RLLIB_SUFFIX.sub('', trial)}"
    yield from (found[1] for pattern in (_CLEANRL_FOLDER, _SPINNINGUP_FOLDER) if (found := pattern.fullmatch(name)))
    yield from (setting.value for setting in settings.values())
