"""Figures as PNG, the one kind of picture that every version of Word and of LibreOffice shows."""

import json
from dataclasses import replace

import typst

from bothways.report.exports.svg import figure_svg
from bothways.report.pdf import fonts_for
from bothways.report.view import Document, Figure

_PIXELS_PER_INCH = 200
_MOST_ROWS = 4  # of panels in one picture, which cannot break across pages
_PAGES = """#set page(width: auto, height: auto, margin: 0pt)
#set text(font: "DejaVu Sans")
#for svg in json(bytes(sys.inputs.svgs)) { page(image(bytes(svg))) }"""


def pictures(document: Document) -> dict[int, list[bytes]]:
    """By the figure's id. Only the main part's are drawn: the appendix has several times as many."""
    blocks = (block for section in document.sections if section.role == "results" for block in section.blocks)
    pieces = [(id(block), svg) for block in blocks if isinstance(block, Figure) for svg in _pieces(block)]
    if not pieces:
        return {}
    svgs = json.dumps([svg for _, svg in pieces], ensure_ascii=False)
    pages = typst.compile(
        _PAGES.encode(), format="png", ppi=_PIXELS_PER_INCH, font_paths=fonts_for(svgs), sys_inputs={"svgs": svgs}
    )
    found: dict[int, list[bytes]] = {}
    for (figure, _), png in zip(pieces, pages if isinstance(pages, list) else [pages], strict=True):
        found.setdefault(figure, []).append(png)
    return found


def _pieces(figure: Figure) -> list[str]:
    size = _MOST_ROWS * figure.columns
    starts = range(0, len(figure.panels), size)
    return [figure_svg(replace(figure, panels=figure.panels[start : start + size])) for start in starts]
