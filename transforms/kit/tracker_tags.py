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
from runlake.transforms.model.settings import flatten

_PERSONAL = re.compile(
    r"(.*[._-])?(entity|wandb[._-]?team|user(_?(name|id))?|author|e_?mail|host(_?name)?|(master|ip)_addr(ess)?"
    r"|command(_line)?|cmd|argv|hub_model_id|logging_dir|(system_)?prompt|chat_template)",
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
    settings: Callable[[Mapping[Any, Any]], Mapping[Any, Any]] = dict
    """Turns the tracker's nested settings into those that the trainer saves itself, where they are laid out apart."""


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

    `readers` are all of the registry. With no known reward tag, one is told by its name. `step_unit` is given
    a tag and its trainer's unit for it, if any, and returns the unit that counts: the tracker may know better.
    """
    reader, trainer = _trainer_of({*log.tags, *flatten(settings)}, readers)
    _add_settings(run, trainer.settings(settings), trainer, reader)
    _add_facts(run, trainer.facts)
    tags = trainer.tags if isinstance(trainer.tags, Tags) else trainer.tags(run, log)
    # A changed copy of a trainer may have renamed its reward.
    guess = choose_rewards(() if log.find(*tags.rewards) else tuple(log.tags))
    if guess.evaluation:
        tags = replace(tags, evaluations=[Evaluations(guess.evaluation)])
    units = {tag: step_unit(tag, tags.step_unit(tag)) for tag in log.tags}
    add_results(run, log, replace(_ListedTags(**vars(tags)), step_units=units))
    run.status = status_from(run.total_steps, run.step_budget)
    if reader:
        run.add_attribute("tracker", "trainer", reader.name)
        guess = guess._replace(candidates=())
    guess.add_to(run)
    if trainer.complete:
        trainer.complete(run, log)


def _trainer_of(names: set[str], readers: Iterable[Reader]) -> tuple[Reader | None, Tracked]:
    for reader in readers:
        for trainer in _declared_by(reader):
            if any(map(names.issuperset, trainer.signatures)):
                return reader, trainer
    return None, Tracked((), Tags())


def _declared_by(reader: Reader) -> Sequence[Tracked]:
    if (declared := getattr(reader, "in_trackers", None)) is not None:
        return list(declared)
    if isinstance(reader, FolderReader):
        return [Tracked(getattr(reader.log, "signatures", ()), reader.tags, reader.facts, reader.incidental)]
    return []


def _add_settings(run: Run, values: Mapping[Any, Any], trainer: Tracked, reader: Reader | None) -> None:
    """Add them as anybody's, and then with what the trainer's reader knows of them."""
    add_own_settings(run, values)

    def is_incidental(key: str) -> bool:
        return run.settings[key].incidental or key in trainer.facts.seed or bool(re.fullmatch(trainer.incidental, key))

    if reader:
        run.add_settings(values, incidental=is_incidental, auxiliary=getattr(reader, "auxiliary", ()))
        run.overrule(getattr(reader, "essential", ()), getattr(reader, "parameters", ()))
    drop_personal(run)


def drop_personal(run: Run) -> None:
    """Take out the settings that name a person or a computer, or hold a command line or a prompt."""
    for key, setting in list(run.settings.items()):
        if setting.value_type in ("text", "list") and _PERSONAL.fullmatch(key):
            del run.settings[key]


def _add_facts(run: Run, facts: FactKeys) -> None:
    """The trainer's own keys go before the usual ones."""
    usual = {name: getattr(run, name) for name in vars(facts)}
    facts.add_to(run)
    for name, value in usual.items():
        if getattr(run, name) is None:
            setattr(run, name, value)
