"""Write docs/problems.md from the list of problem codes. Run it after changing that list."""

from pathlib import Path

from runlake.transforms.model.problems import CODES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "problems.md"

INTRODUCTION = """\
<!-- Written by scripts/write_problems.py. Change transforms/model/problems.py, then run it. -->

# Problem codes

Each row of the [`problems` table](tables.md#problems) has a `code` from this page, and a `message` that gives the
details. A reader from another package may report codes of its own.

The row's `severity` says how much it matters. An `error` is data that could not be read, and makes the ingest exit with
status 3. A `warning` is data that looks wrong or cut off, and `info` is a note. [Limits](limits.md) says what is still
read from a damaged file."""


def page() -> str:
    blocks = [INTRODUCTION]
    for heading, meanings in CODES.items():
        rows = [f"| `{code}` | {meaning} |" for code, meaning in meanings.items()]
        blocks += [f"## {heading}", "\n".join(["| Code | Meaning |", "|---|---|", *rows])]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
