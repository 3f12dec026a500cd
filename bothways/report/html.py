"""The view model as one HTML page that needs no network."""

import io
import re
from base64 import b64encode
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any

from fontTools import subset
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bothways.report.exports.names import files_of
from bothways.report.formulas import mathml
from bothways.report.html_grid import grid_of
from bothways.report.palette import Palette
from bothways.report.text import bundled_font, printable, with_own_ids
from bothways.report.view import Document, Figure, Panel, Section, Table
from bothways.results.tables import record_name

_PAGE_FONTS = {400: "STIXGeneral.ttf", 700: "STIXGeneralBol.ttf"}
_UNUSED_TABLES = {"FFTM", "GDEF", "GPOS", "GSUB"}
_MADE_STYLES_GO_HERE = "<style></style>"
_FORMATS = {"csv": "CSV", "tex": "LaTeX", "md": "Markdown", "docx": "Word", "svg": "SVG", "png": "PNG", "pdf": "PDF"}
_DOWNLOADS = {
    "report.pdf": "PDF",
    "report.docx": "Word",
    "estimates.csv": "Estimates (CSV)",
    "numbers.json": "Numbers to quote (JSON)",
}


def render_html(document: Document, files: Collection[str] = ()) -> str:
    """`files` are those that will lie beside the page, and so can be linked to."""
    palette, published = Palette(), set(files)
    template = _environment(palette, published).get_template("page.html.j2")
    downloads = [(path, text) for path, text in _DOWNLOADS.items() if path in published]
    page = template.render(document=document, downloads=downloads)
    return page.replace(_MADE_STYLES_GO_HERE, f"<style>\n{_font_faces(page)}{palette.dark_rule()}</style>", 1)


def render_fragment(sections: Sequence[Section]) -> str:
    """For a notebook, whose own theme cannot be known: it stays dark on white."""
    return _environment(Palette(), ()).get_template("notebook.html.j2").render(sections=sections)


def _environment(palette: Palette, files: Collection[str]) -> Environment:
    panels = count(1)
    environment = Environment(
        loader=PackageLoader("bothways.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters |= {
        "mathml": _mathml,
        "inline_svg": lambda panel: _inline_svg(panel, next(panels), palette),
        "themed": palette.themed,
        "grid": grid_of,
        "links": lambda block, section: _links(section, block, files),
    }
    return environment


def _links(section: Section, block: Figure | Table, files: Collection[str]) -> list[tuple[str, str]]:
    """Each is a path and its text. A figure draws on the estimates, and on the curves in its analysis's record."""
    if not files:
        return []
    links = [(path, _FORMATS[path.rpartition(".")[2]]) for path in files_of(section, block)]
    if links and isinstance(block, Figure):
        links += [("estimates.csv", "Estimates (CSV)"), (record_name(section.name), "Other numbers (JSON)")]
    return [(path, text) for path, text in links if path in files]


def _font_faces(text: str) -> str:
    """Rules that embed the glyphs this text needs."""
    faces, characters = [], set(text)
    for weight, name in _PAGE_FONTS.items():
        font, buffer = bundled_font(name), io.BytesIO()
        for table in _UNUSED_TABLES & set(font.keys()):  # the subsetter would parse them before it dropped them
            del font[table]
        subsetter = subset.Subsetter(subset.Options(hinting=False))
        subsetter.populate(unicodes=map(ord, characters))
        subsetter.subset(font)
        font.save(buffer)
        source = f"url(data:font/ttf;base64,{b64encode(buffer.getvalue()).decode()})"
        faces.append(f'@font-face {{ font-family: "Report Serif"; font-weight: {weight}; src: {source}; }}\n')
    return "".join(faces)


def _mathml(source: str, block: bool = False) -> Markup:
    return Markup(mathml(source, block).replace("<mo>", '<mo stretchy="false">'))  # the font has one size


def _printable(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _inline_svg(panel: Panel, number: int, palette: Palette) -> Markup:
    svg = palette.themed_svg(with_own_ids(panel.svg, number))
    svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg, count=2).removeprefix("<svg")
    return Markup('<svg role="img" aria-label="{}"').format(printable(panel.description)) + Markup(svg)
