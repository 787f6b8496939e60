"""The steps that one series covers."""

from typing import NamedTuple


class Span(NamedTuple):
    """The lowest and highest step of one tag's points, and how many there are."""

    low: int
    high: int
    points: int

    def join(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high), self.points + other.points)
