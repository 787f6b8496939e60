"""The few fields of W&B's records that runlake reads. Accounts, hosts, commands and console text are in others."""

import json
from dataclasses import dataclass, field
from typing import Any

from runlake.transforms.formats import text
from runlake.transforms.formats.json import read_json_lines
from runlake.transforms.formats.wandb.framing import read_batches
from runlake.transforms.formats.wandb.history import VALUE, History, keys_of
from runlake.transforms.formats.wire import Messages
from runlake.transforms.model.files import File

_HISTORY, _CONFIG, _FILES, _TENSORBOARD, _METRIC, _RUN, _EXIT = 2, 5, 6, 9, 12, 17, 18
"""The fields of a record, of which it has one. The numbers within them are those of wandb_internal.proto."""


@dataclass
class LogContent:
    """What a log holds. Where it says a thing twice, this is the later."""

    history: History = field(default_factory=History)
    config: dict[str, Any] = field(default_factory=dict)
    step_keys: dict[str, str] = field(default_factory=dict)
    """What `define_metric` named as the axis, by a key or by its start and `*`."""
    saved_files: list[str] = field(default_factory=list)
    copies_event_files: bool = False
    id: str = ""
    project: str = ""
    group: str = ""
    name: str = ""
    labels: list[str] = field(default_factory=list)
    version: str = ""
    started_at: int | None = None
    exit_code: int | None = None


def read_binary_log(file: File) -> LogContent:
    """Read `run-<id>.wandb`. Faults are reported on the file, and the rest still loads."""
    content = LogContent()
    for batch in read_batches(file):
        records = Messages.of(batch)
        for add in (_add_run, _add_notes, _add_history):
            try:
                add(content, records)
            except (ValueError, RecursionError) as error:
                text.report_line(file, "malformed", f"has records in a form that is not known: {error}", None)
    return content


def read_text_log(file: File) -> LogContent:
    """Read `wandb-history.jsonl`, which the SDK wrote before 0.10."""
    content = LogContent()
    content.history.add_objects(row for _, row in read_json_lines(file))
    return content


def _add_history(content: LogContent, records: Messages) -> None:
    if rows := records[_HISTORY]:
        content.history.add_records(rows)


def _add_run(content: LogContent, records: Messages) -> None:
    run = records[_RUN]
    for name, number in (("id", 1), ("project", 3), ("group", 6), ("name", 8)):
        setattr(content, name, [getattr(content, name), *run[number].texts()][-1])
    content.labels = list(dict.fromkeys([*content.labels, *run[10].texts()]))
    content.version = [content.version, *run[19][5].texts()][-1]
    content.started_at = content.started_at or next(iter(run[17][1].integers()), None)

    changes = [change for configs in (run[4], records[_CONFIG]) for change in _changes(configs)]
    for _, (*sections, name), value in sorted(changes, key=lambda change: change[0]):
        settings = content.config
        for section in sections:
            if not isinstance(settings.get(section), dict):
                settings[section] = {}
            settings = settings[section]
        if value is None:
            settings.pop(name, None)
        else:
            # Half a surrogate pair cannot be stored.
            settings[name] = json.loads(json.dumps(json.loads(value), ensure_ascii=False).encode(errors="replace"))


def _changes(configs: Messages) -> list[tuple[int, list[str], str | None]]:
    """Return each change's place in the batch, its key, and its new value as JSON or None for a removal."""
    updates, removals = configs[1], configs[2]
    values = _texts_by_message(updates, VALUE)
    changes = [
        *zip(updates.start, keys_of(updates), (values.get(at, "null") for at in range(len(updates))), strict=True),
        *zip(removals.start, keys_of(removals), [None] * len(removals), strict=True),
    ]
    return [(place, key, value) for place, key, value in changes if key]


def _add_notes(content: LogContent, records: Messages) -> None:
    metrics = records[_METRIC]
    names = _texts_by_message(metrics, 1) | _texts_by_message(metrics, 2)
    content.step_keys |= {names[at]: key for at, key in _texts_by_message(metrics, 4).items() if at in names}
    content.saved_files += records[_FILES][1][1].texts()
    content.copies_event_files |= bool(records[_TENSORBOARD])
    if exits := records[_EXIT]:
        content.exit_code = [0, *exits[1].integers()][-1]


def _texts_by_message(messages: Messages, number: int) -> dict[int, str]:
    values = messages[number]
    return dict(zip(values.parent.tolist(), values.texts(), strict=True))
