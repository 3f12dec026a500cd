"""The view model as one HTML page that needs no network."""

import io
import re
from base64 import b64encode
from itertools import count
from typing import Any

from fontTools import subset
from fontTools.ttLib import TTFont
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bothways.report.formulas import mathml
from bothways.report.text import matplotlib_fonts, printable, with_own_ids
from bothways.report.view import Document, Panel

_PAGE = "page.html.j2"
_PAGE_FONTS = {400: "STIXGeneral.ttf", 700: "STIXGeneralBol.ttf"}
_FONTS_GO_HERE = "<style></style>"


def render_html(document: Document, template: str = _PAGE) -> str:
    panels = count(1)
    environment = Environment(
        loader=PackageLoader("bothways.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters |= {"mathml": _mathml, "inline_svg": lambda panel: _inline_svg(panel, next(panels))}
    page = environment.get_template(template).render(document=document)
    return page.replace(_FONTS_GO_HERE, _font_faces(page), 1) if template == _PAGE else page


def _font_faces(text: str) -> str:
    """A style element that embeds the glyphs this text needs."""
    faces = []
    for weight, name in _PAGE_FONTS.items():
        font, buffer = TTFont(matplotlib_fonts() / name, recalcTimestamp=False, recalcBBoxes=False), io.BytesIO()
        subsetter = subset.Subsetter(
            subset.Options(hinting=False, layout_features=[], drop_tables=["FFTM", "GPOS", "GSUB"])
        )
        subsetter.populate(unicodes=map(ord, set(text)))
        subsetter.subset(font)
        font.save(buffer)
        source = f"url(data:font/ttf;base64,{b64encode(buffer.getvalue()).decode()})"
        faces.append(f'@font-face {{ font-family: "Report Serif"; font-weight: {weight}; src: {source}; }}\n')
    return f"<style>\n{''.join(faces)}</style>"


def _mathml(source: str, block: bool = False) -> Markup:
    return Markup(mathml(source, block).replace("<mo>", '<mo stretchy="false">'))  # the font has one size


def _printable(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _inline_svg(panel: Panel, number: int) -> Markup:
    svg = with_own_ids(panel.svg, number)
    svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg, count=2).removeprefix("<svg")
    return Markup('<svg role="img" aria-label="{}"').format(printable(panel.description)) + Markup(svg)
