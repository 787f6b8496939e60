"""How a method is drawn: its own colour, and dashes and markers where a legend has that colour twice."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

GREY = "#c3c7cc"
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)))
_MARKERS = "os^Dv<>pPX*"  # their number shares no factor with that of the dashes, so every pair occurs


class Look(NamedTuple):
    color: str
    repeat: int = 0
    """How many before it in its legend have this colour."""

    @property
    def marker(self) -> str:
        return _MARKERS[self.repeat % len(_MARKERS)]

    def line(self, always_marked: bool = False, **changes: Any) -> dict[str, Any]:
        """Return the arguments of `Axes.plot`."""
        marker = self.marker if self.repeat or always_marked else "none"
        dashes = _DASHES[self.repeat % len(_DASHES)]
        return {"color": self.color, "linestyle": dashes, "marker": marker, "markersize": 3.2, **changes}


def looks_of(methods: Iterable[str], colors: Mapping[str, str]) -> dict[str, Look]:
    """Return a different look for each of the methods that share a legend."""
    looks = {}
    seen: Counter[str] = Counter()
    for method in sorted(set(methods)):
        looks[method] = Look(colors[method], seen[colors[method]])
        seen[colors[method]] += 1
    return looks
