"""Plain `${...}` references among a run's settings, as Hydra and OmegaConf save them. No resolver is ever run."""

import re

from runlake.transforms.model import secrets
from runlake.transforms.model.run import Run
from runlake.transforms.model.settings import Setting

_REFERENCE = re.compile(r"(?<!\\)\$\{(\.*)([\w-]+(?:\.[\w-]+)*)\}")
_CALL = re.compile(r"\$\{\s*[\w.-]+\s*:")
_LONGEST_CHAIN = 10
_LONGEST_TEXT = 4096
"""References can multiply a text, so one that would grow beyond this stays as it is written."""


def resolve_references(run: Run, prefix: str = "") -> None:
    """Replace `${a.b}` and the relative `${..b}` with the setting that they name, in the run's settings.

    `prefix` is the section that the file's keys went into. These stay as they are written: a text that calls a
    resolver, such as `${now:%H}`, a reference within a list, and one to a section, a secret, a missing key or itself.
    A setting that is made from an incidental one, as in `run_${seed}`, becomes incidental.
    """
    root = f"{prefix}." if prefix else ""
    waiting = {key for key, setting in run.settings.items() if key.startswith(root) and _refers(setting)}
    for _ in range(_LONGEST_CHAIN):
        resolved = {key: new for key in waiting if (new := _resolved(run.settings, key, root, waiting))}
        run.settings.update(resolved)
        waiting -= resolved.keys()


def _refers(setting: Setting) -> bool:
    text = setting.value or ""
    return setting.value_type == "text" and bool(_REFERENCE.search(text)) and not _CALL.search(text)


def _resolved(settings: dict[str, Setting], key: str, root: str, waiting: set[str]) -> Setting | None:
    """Return the setting with its references replaced, unless one of them has no value yet."""
    own = settings[key]
    text = own.value or ""
    sources: dict[str, Setting] = {}
    for reference in _REFERENCE.finditer(text):
        dots, path = reference.groups()
        sections = key.removeprefix(root).split(".")
        name = root + (".".join([*sections[: -len(dots)], path]) if dots else path)
        source = settings.get(name)
        if source is None or name in waiting or len(dots) > len(sections):
            return None
        if secrets.names_a_secret(name, source.value):
            return None
        sources[reference[0]] = source
    incidental = own.incidental or any(source.incidental for source in sources.values())
    if text in sources:
        return sources[text]._replace(parameter=own.parameter, incidental=incidental)
    if sum(len(sources[reference[0]].value or "") for reference in _REFERENCE.finditer(text)) > _LONGEST_TEXT:
        return None
    text = _REFERENCE.sub(lambda reference: str(sources[reference[0]].value), text)
    return own._replace(value=text, incidental=incidental)
