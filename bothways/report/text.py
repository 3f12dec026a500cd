"""Text made safe to print, and measured. Fonts come from Python packages, so a report looks the same everywhere."""

import re
from functools import cache
from importlib.util import find_spec
from itertools import repeat
from pathlib import Path
from typing import Any

# XML forbids control characters, and direction overrides could reorder the digits around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_ID = re.compile(r'(?: id="|href="#|url\(#)(?=[^<>]*>)')


def printable(text: str) -> str:
    return text if text.isprintable() else _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str) -> str:
    """Spaces at the ends stay, since spans are joined as they are."""
    if text.isprintable() and "  " not in text:
        return text
    return re.sub(r"[ \t\r\n\u2028\u2029]+", " ", printable(text))


def text_width(text: str, font: str = "DejaVuSans.ttf") -> float:
    """In ems. What the font lacks is mostly Chinese, Japanese or Korean, whose characters are square."""
    return sum(map(_widths(font).get, text, repeat(1.0)))


@cache
def _widths(name: str) -> dict[str, float]:
    with bundled_font(name) as font:
        advances, em = font["hmtx"], font["head"].unitsPerEm
        return {chr(point): advances[glyph][0] / em for point, glyph in font.getBestCmap().items()}


def bundled_font(name: str) -> Any:
    from fontTools.ttLib import TTFont  # `bothways check` prints text and measures none

    font = TTFont(matplotlib_fonts() / name, recalcTimestamp=False, recalcBBoxes=False)
    font.setGlyphOrder([f"g{index}" for index in range(font["maxp"].numGlyphs)])  # its own names are slow to read
    return font


def matplotlib_fonts() -> Path:
    return package_folder("matplotlib") / "mpl-data" / "fonts" / "ttf"


def package_folder(package: str) -> Path:
    """Without importing it."""
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


def with_own_ids(svg: str, number: int) -> str:
    """Ids are shared by a whole file, so each panel gets its own. Text holds no `>`, so only tags change."""
    return _ID.sub(rf"\g<0>s{number}", svg)
