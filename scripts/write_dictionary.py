"""Write docs/tables.md from the table declarations. Run it after changing them."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from runlake.core.escaping import escape_markdown
from runlake.transforms.model.settings import INCIDENTAL
from runlake.warehouse.schema.parameters import SHARED_NAMES
from runlake.warehouse.schema.tables import TABLES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tables.md"


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False)


def code(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def blocks() -> Iterator[str]:
    yield "<!-- Written by scripts/write_dictionary.py. Change warehouse/schema/tables.py, then run it. -->"
    yield "# Tables"
    yield paragraph(
        "What the files do not say is NULL, and times are in UTC. Tables join to `runs` on `run_id`. "
        "The [views](views.md) are built on these tables, and [`runlake export`](bi.md) writes both as flat files."
    )
    for table in TABLES.values():
        yield f"## `{table.name}`"
        key = f"Key: {code(table.key)}." if table.key else "It has no key: equal rows are real data."
        yield paragraph(f"{escape_markdown(table.about)} {key}")
        rows = [f"| `{name}` | {kind} | {escape_markdown(meaning)} |" for name, kind, meaning, *_ in table.columns]
        yield "\n".join(["| Column | Type | Meaning |", "|---|---|---|", *rows])
    yield "## Shared parameter names"
    yield paragraph(
        "`configs.parameter` is set where the last part of a key is one of these names or words. "
        "Settings of curiosity, imitation, exploration and evaluation get none, and a reader can add its own words."
    )
    rows = [f"| `{name}` | {code(words)} |" for name, words in SHARED_NAMES.items()]
    yield "\n".join(["| Parameter | Other words for it |", "|---|---|", *rows])
    yield "## Incidental settings"
    yield paragraph(
        "`config_id` leaves out a setting whose key ends in one of these, in any trainer. Each reader adds its "
        "trainer's own, and `configs.incidental` marks them all."
    )
    yield paragraph(code(sorted(INCIDENTAL)))


def page() -> str:
    return "\n\n".join(blocks()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
