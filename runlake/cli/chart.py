"""A curve drawn in block characters."""

from collections.abc import Sequence

import numpy as np

from runlake.cli.wording import count_text, score_text

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HEIGHT = 7


def chart(steps: Sequence[float], values: Sequence[float], last: float, unit: str, width: int) -> list[str]:
    """Return the lines. The axis runs from 0 to `last`, and points are joined by straight lines."""
    low, high = min(values), max(values)
    labels = {_HEIGHT - 1: score_text(high), 0: score_text(low)} if high > low else {0: score_text(low)}
    margin = max(map(len, labels.values()))
    places = np.linspace(0, last, max(width - margin - 2, 2))
    shares = (np.interp(places, steps, values) - low) / ((high - low) or 1)
    eighths = np.where(places + places[1] < steps[0], 0, 1 + np.rint(shares * (8 * _HEIGHT - 1))).astype(int)
    lines = [
        f"{labels.get(row, ''):>{margin}} │{''.join(_BLOCKS[part] for part in np.clip(eighths - 8 * row, 0, 8))}"
        for row in range(max(labels), -1, -1)
    ]
    end = f"{unit} {count_text(last)}"
    return [*(line.rstrip() for line in lines), f"{'':{margin + 2}}0{end:>{len(places) - 1}}"]
