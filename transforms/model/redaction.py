"""Taking the secrets out of what a reader returns. No reader does so itself."""

import json
from contextlib import suppress
from functools import lru_cache

from runlake.core import lockstep
from runlake.transforms.model import secrets
from runlake.transforms.model.run import Run
from runlake.transforms.model.settings import Setting, as_text


@lockstep.step
def redact(run: Run) -> Run:
    """Change the run in place, and return it."""
    run.settings = redact_settings(run.settings)
    run.attributes = {
        (kind, secrets.mask(key)): redact_attribute(key, value) for (kind, key), value in run.attributes.items()
    }
    # Readers copy these from settings.
    run.environment = run.environment and secrets.mask(run.environment)
    run.experiment = run.experiment and secrets.mask(run.experiment)
    return run


def redact_settings(settings: dict[str, Setting]) -> dict[str, Setting]:
    if not any(map(needs_redacting, settings.items())):
        return settings
    return dict(map(_redact_setting, settings.items()))


@lru_cache(maxsize=8192)  # the runs of a sweep share nearly all their settings
def needs_redacting(item: tuple[str, Setting]) -> bool:
    return _redact_setting(item) != item


def redact_attribute(key: str, value: str | None) -> str | None:
    if secrets.names_a_secret(key, value) and secrets.is_given(value):
        return secrets.REMOVED
    return value and secrets.mask(value)


@lru_cache(maxsize=8192)
def _redact_setting(item: tuple[str, Setting]) -> tuple[str, Setting]:
    """A secret's setting is incidental even where it is null, so that giving a key or not splits no repeats."""
    key, setting = secrets.mask(item[0]), item[1]
    if secrets.names_a_secret(key, setting.value):
        if secrets.is_given(setting.value):
            return key, Setting(None, secrets.REMOVED, None, "text", incidental=True)
        return key, setting._replace(incidental=True)
    if setting.value and setting.value_type in ("list", "map"):
        with suppress(ValueError, RecursionError):  # a plug-in may have written something else than JSON
            data = json.loads(setting.value)
            rest = as_text(secrets.strip(data))
            return key, setting if rest == as_text(data) else setting._replace(value=rest)
    return key, setting._replace(value=secrets.strip(setting.value))
