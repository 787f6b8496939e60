"""Setting users' text in a plot: fonts for any script, and lines that fit a width."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

_BUILT_IN = "DejaVu Sans"
_PLACES_TO_BREAK = re.compile(r"(?<=[ /_-])|(?<=[a-z]{3})(?=[A-Z][a-z])")


class Lettering:
    def __init__(self, texts: Iterable[str]) -> None:
        """Start from the font of the current style, and add fonts until every letter of `texts` has one."""
        self.files: list[str] = [font_manager.findfont(font_manager.FontProperties())]
        self.families = [font_manager.get_font(self.files[0]).family_name]
        self.missing = {letter for text in texts for letter in text if not _is_control(letter)}
        """The letters that no installed font has."""
        self.missing.add("…")
        self.missing -= _covered(self.files[0], self.missing)
        for path in _other_fonts() if self.missing else ():
            with suppress(OSError, RuntimeError):  # a damaged font, or one of bitmaps, such as colour emoji
                if covered := _covered(path, self.missing):
                    font_manager.fontManager.addfont(path)  # matplotlib's cached list lacks fonts installed since
                    self.families.append(font_manager.get_font(path).family_name)
                    self.files.append(path)
                    self.missing -= covered
            if not self.missing:
                break
        self._widths: dict[str, float] = {}

    def drawable(self, text: str) -> str:
        """Spell out what cannot be drawn. Empty boxes would make different names look the same."""
        return "".join(
            letter.encode("unicode_escape").decode() if letter in self.missing or _is_control(letter) else letter
            for letter in text
        )

    def width(self, text: str, size: float) -> float:
        """Return the width in inches, ignoring kerning."""
        for letter in set(text) - self._widths.keys():
            self._widths[letter] = self._measure(f"|{letter}|") - self._measure("||")
        return sum(self._widths[letter] for letter in text) * size / 72

    def _measure(self, text: str) -> float:
        font = font_manager.FontProperties(family=self.families, size=1)
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])

    def wrap(self, text: str, size: float, inches: float, most: int = 100) -> list[str]:
        """Break text into at most `most` lines. Too long a text loses its middle: names differ at their ends."""
        text = self.drawable(text)
        lines = self._lines(text, size, inches)
        keep = min(len(text) // 2, sum(map(len, lines[:most])) // 2)
        while len(lines) > most and keep > 1:
            keep -= 1
            lines = self._lines(f"{text[:keep]}…{text[-keep:]}", size, inches)
        return lines

    def _lines(self, text: str, size: float, inches: float) -> list[str]:
        lines = [""]
        for word in _PLACES_TO_BREAK.split(text):
            for piece in [word] if self.width(word, size) <= inches * 0.8 else word:
                if lines[-1] and self.width(lines[-1] + piece.rstrip(), size) > inches:
                    lines.append("")
                lines[-1] += piece
        return [line.strip() for line in lines]

    def fit(self, text: str, size: float, inches: float, most: int = 100) -> str:
        return "\n".join(self.wrap(text, size, inches, most))


def _is_control(letter: str) -> bool:
    return unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp")


def _covered(path: str, letters: set[str]) -> set[str]:
    font = font_manager.get_font(path)
    return {letter for letter in letters if font.get_char_index(ord(letter))}


def _other_fonts() -> list[str]:
    return [font_manager.findfont(_BUILT_IN), *sorted(font_manager.findSystemFonts(), key=_plainest_first)]


def _plainest_first(path: str) -> tuple[bool, bool, str]:
    name = Path(path).name.lower()
    return bool(re.search("bold|italic|oblique|light|thin|black|lastresort", name)), "sans" not in name, path
