"""Fonts from Python packages, so that a report looks the same wherever it is made or read."""

import io
import re
from base64 import b64encode
from importlib.util import find_spec
from pathlib import Path

import typst
from fontTools import subset
from fontTools.ttLib import TTFont

# Typst's own fonts, DejaVu Sans and Noto Sans CJK lack these scripts, so only they need the machine's fonts.
_BEYOND_BUNDLED_FONTS = re.compile("[\u0700-\u1cff\ua000-\uabff\U00010000-\U0001ffff]")
_PAGE_FONTS = {400: "STIXGeneral.ttf", 700: "STIXGeneralBol.ttf"}


def pdf_fonts(text: str) -> typst.Fonts:
    folders = [_matplotlib_fonts(), _folder("noto_cjk_sans_otc")]
    return typst.Fonts(include_system_fonts=bool(_BEYOND_BUNDLED_FONTS.search(text)), font_paths=folders)


def font_faces(text: str) -> str:
    """A style element that embeds the glyphs this text needs."""
    faces = []
    for weight, name in _PAGE_FONTS.items():
        font, buffer = TTFont(_matplotlib_fonts() / name, recalcTimestamp=False, recalcBBoxes=False), io.BytesIO()
        subsetter = subset.Subsetter(
            subset.Options(hinting=False, layout_features=[], drop_tables=["FFTM", "GPOS", "GSUB"])
        )
        subsetter.populate(unicodes=map(ord, set(text)))
        subsetter.subset(font)
        font.save(buffer)
        source = f"url(data:font/ttf;base64,{b64encode(buffer.getvalue()).decode()})"
        faces.append(f'@font-face {{ font-family: "Report Serif"; font-weight: {weight}; src: {source}; }}\n')
    return f"<style>\n{''.join(faces)}</style>"


def _matplotlib_fonts() -> Path:
    return _folder("matplotlib") / "mpl-data" / "fonts" / "ttf"


def _folder(package: str) -> Path:
    """Without importing it."""
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent
