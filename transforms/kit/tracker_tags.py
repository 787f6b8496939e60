"""A tracker's run may be any trainer's. If it carries a known trainer's tags, they mean what that reader says."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from runlake.transforms.kit.folder_reader import FactKeys, FolderReader
from runlake.transforms.kit.logs import Log
from runlake.transforms.kit.own_settings import add_own_settings
from runlake.transforms.kit.results import add_results
from runlake.transforms.kit.reward_names import choose_rewards
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.tags import Evaluations, Tags
from runlake.transforms.model.reader import Reader
from runlake.transforms.model.run import Run

_PERSONAL = re.compile(
    r"(.*[._-])?(entity|wandb[._-]?team|user(_?(name|id))?|author|e_?mail|host(_?name)?|(master|ip)_addr(ess)?"
    r"|command(_line)?|cmd|argv|hub_model_id|(system_)?prompt|chat_template)",
    re.IGNORECASE,
)
"""The keys of settings whose text names a person or a computer, or is a command line or a prompt."""


@dataclass(frozen=True)
class Tracked:
    """How a trainer's run looks in a tracker. Its reader lists these as `in_trackers`.

    A FolderReader without that list is known by the signatures of its log, and gives its `tags`, `facts` and
    `incidental`.
    """

    signatures: Sequence[Collection[str]]
    """Sets of tags and dotted keys of settings. A run is the trainer's if it has all of one set."""
    tags: Tags | Callable[[Run, Any], Tags]
    """What the tags mean, or a function of the run and its `Log` that says so."""
    facts: FactKeys = field(default_factory=FactKeys)
    incidental: str = ""
    complete: Callable[[Run, Any], None] | None = None
    """Called last, with the run and its `Log`."""


class _ListedTags(Tags):
    """Its `step_units` are by tag, and not by pattern."""

    def step_unit(self, tag: str) -> str | None:
        return self.step_units.get(tag)


def add_tracked(
    run: Run,
    log: Log,
    settings: Mapping[Any, Any],
    readers: Iterable[Reader],
    step_unit: Callable[[str, str | None], str | None] = lambda tag, declared: declared,
) -> None:
    """Give a tracker's run its settings, facts, metrics, episodes, evaluations and a status by its budget.

    `readers` are all of the registry. With no known trainer, the reward is told by its tag's name. `step_unit` is given
    a tag and its trainer's unit for it, if any, and returns the unit that counts: the tracker may know better.
    """
    add_own_settings(run, settings)
    drop_personal(run)
    name, trainer = _trainer_of({*log.tags, *run.settings}, readers)
    if trainer:
        run.add_attribute("tracker", "trainer", name)
        _add_facts(run, trainer)
        tags = trainer.tags if isinstance(trainer.tags, Tags) else trainer.tags(run, log)
    else:
        guess = choose_rewards(tuple(log.tags))
        tags = Tags(evaluations=[Evaluations(guess.evaluation)] if guess.evaluation else [])
    units = {tag: step_unit(tag, tags.step_unit(tag)) for tag in log.tags}
    add_results(run, log, replace(_ListedTags(**vars(tags)), step_units=units))
    run.status = status_from(run.total_steps, run.step_budget)
    if trainer is None:
        guess.add_to(run)
    elif trainer.complete:
        trainer.complete(run, log)


def drop_personal(run: Run) -> None:
    """Take out the settings that name a person or a computer, or hold a command line or a prompt."""
    for key in [key for key, setting in run.settings.items() if setting.value_type in ("text", "list")]:
        if _PERSONAL.fullmatch(key):
            del run.settings[key]


def _trainer_of(names: set[str], readers: Iterable[Reader]) -> tuple[str, Tracked] | tuple[None, None]:
    for reader in readers:
        for trainer in _declared_by(reader):
            if any(map(names.issuperset, trainer.signatures)):
                return reader.name, trainer
    return None, None


def _declared_by(reader: Reader) -> Sequence[Tracked]:
    if (declared := getattr(reader, "in_trackers", None)) is not None:
        return list(declared)
    if isinstance(reader, FolderReader):
        return [Tracked(getattr(reader.log, "signatures", ()), reader.tags, reader.facts, reader.incidental)]
    return []


def _add_facts(run: Run, trainer: Tracked) -> None:
    """The trainer's own keys go before the usual ones."""
    usual = {name: getattr(run, name) for name in vars(trainer.facts)}
    trainer.facts.add_to(run)
    for name, value in usual.items():
        if getattr(run, name) is None:
            setattr(run, name, value)
    for key, setting in run.settings.items():
        if key in trainer.facts.seed or re.fullmatch(trainer.incidental, key):
            run.settings[key] = setting._replace(incidental=True)
