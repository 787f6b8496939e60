"""A figure that keeps its style and its record, whenever and by whomever it is saved."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

_SETTINGS = ("font.", "text.", "pdf.", "svg.", "savefig.", "xtick.", "ytick.", "grid.", "axes.")
"""What matplotlib looks up only when it draws or saves."""
_MOST_PIXELS = 20e6


class RecordedFigure(Figure):
    def __init__(self, *arguments: Any, record: str = "", **others: Any) -> None:
        """Make it while its style is in use. `record` goes into the metadata of its files."""
        others.setdefault("layout", "none")
        super().__init__(*arguments, **others)
        self.record = record
        self.settings: Any = {key: value for key, value in matplotlib.rcParams.items() if key.startswith(_SETTINGS)}

    def metadata(self, form: str) -> dict[str, Any]:
        """There is no date, so that the same snapshot and options give the same file."""
        by_form: dict[str, dict[str, Any]] = {
            "png": {"Description": self.record},
            "svg": {"Description": self.record, "Date": None},
            "pdf": {"Subject": self.record, "CreationDate": None},
        }
        return by_form.get(form, {})

    def savefig(self, fname: Any, **options: Any) -> None:
        ending = Path(fname).suffix[1:] if isinstance(fname, str | os.PathLike) else ""
        form = (options.get("format") or ending or self.settings["savefig.format"]).lower()
        if metadata := self.metadata(form):
            options["metadata"] = metadata | (options.get("metadata") or {})
        with matplotlib.rc_context(self.settings):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        """For a notebook, which shows no figure that pyplot has not made."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()


def file_content(pages: Sequence[RecordedFigure], form: str) -> bytes:
    """Only a PDF can have more than one page."""
    buffer = io.BytesIO()
    first = pages[0]
    if form == "pdf":
        with matplotlib.rc_context(first.settings), PdfPages(buffer, metadata=first.metadata(form)) as file:
            for page in pages:
                file.savefig(page)
    else:
        wanted = first.settings["savefig.dpi"]
        most = int((_MOST_PIXELS / first.get_size_inches().prod()) ** 0.5)
        first.savefig(buffer, format=form, dpi=min(most, 300 if wanted == "figure" else wanted))
    return buffer.getvalue()
