"""What can be chosen about a figure. The command and `runlake.plot` both end up here. It needs no matplotlib."""

import math
from dataclasses import dataclass

from runlake.core.errors import RunlakeError

KINDS = ("curves", "intervals", "profile", "efficiency", "improvement", "effects")
BANDS = ("ci", "se", "sd", "range", "none")
AXES = ("steps", "episodes", "seconds", "logged")
_ONLY_FOR = {
    "axis": ["curves"],
    "bin_width": ["curves"],
    "smooth": ["curves"],
    "band": ["curves", "effects", "profile", "efficiency"],
    "setting": ["effects"],
    "baseline": ["improvement"],
}


@dataclass(frozen=True)
class Options:
    """None leaves a choice to the kind of figure."""

    kind: str = "curves"
    phase: str | None = None
    metric: str | None = None
    budget: float | str | None = None
    group_by: str | None = None
    axis: str | None = None
    bin_width: float | None = None
    smooth: int | None = None
    band: str | None = None
    setting: str | None = None
    baseline: str | None = None
    top: int | None = None
    title: str | None = None
    width: float | None = None
    columns: int | None = None
    notes: bool = True
    style: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in {"kind": KINDS, "band": BANDS, "axis": AXES, "phase": ("train", "eval")}.items():
            if getattr(self, name) not in (None, *allowed):
                raise RunlakeError(f"{name} must be one of {', '.join(allowed)}, not {getattr(self, name)!r}.")
        for name in ("smooth", "top", "columns"):
            if (count := getattr(self, name)) is not None and not (isinstance(count, int) and count >= 1):
                raise RunlakeError(f"{name} must be a whole number from 1 up, not {count!r}.")
        if self.budget not in (None, "common") and (isinstance(self.budget, str) or not 0 < self.budget < math.inf):
            raise RunlakeError(f"budget must be a number above 0, or common, not {self.budget!r}.")
        if self.width is not None and not 2 <= self.width <= 40:
            raise RunlakeError(f"width is in inches, from 2 to 40, not {self.width!r}.")
        for name, kinds in _ONLY_FOR.items():
            if getattr(self, name) is not None and self.kind not in kinds:
                raise RunlakeError(
                    f"--{name.replace('_', '-')} does not apply to {self.kind}, only to {', '.join(kinds)}."
                )
        if self.kind in ("profile", "efficiency") and self.band not in (None, "ci", "none"):
            raise RunlakeError(f"The band of {self.kind} is a bootstrap interval: choose ci or none.")
        if self.metric is not None and self.phase == "eval":
            raise RunlakeError("Choose --metric or --phase, not both.")
