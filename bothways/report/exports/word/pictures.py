"""Figures as PNG, the one kind of picture that every version of Word and of LibreOffice shows."""

import json
from collections.abc import Sequence
from dataclasses import replace

import typst

from bothways.report.exports.svg import figure_svg
from bothways.report.pdf import fonts_for, forget_layouts
from bothways.report.view import Document, Figure

_PIXELS_PER_INCH = 200
_MOST_ROWS = 4  # of panels in one picture, which cannot break across pages
_AT_ONCE = 25  # pictures, as Typst holds all that it has drawn
_PAGES = """#set page(width: auto, height: auto, margin: 0pt)
#set text(font: "DejaVu Sans")
#for svg in json(bytes(sys.inputs.svgs)) { page(image(bytes(svg))) }"""


def pictures(document: Document) -> dict[int, list[bytes]]:
    """By the figure's id. Only the main part's are drawn: the appendix has several times as many."""
    blocks = (block for section in document.sections if section.role == "results" for block in section.blocks)
    pieces = [(id(block), svg) for block in blocks if isinstance(block, Figure) for svg in _pieces(block)]
    found: dict[int, list[bytes]] = {}
    for start in range(0, len(pieces), _AT_ONCE):
        if start:
            forget_layouts()
        figures, svgs = zip(*pieces[start : start + _AT_ONCE], strict=True)
        for figure, png in zip(figures, _drawn(svgs), strict=True):
            found.setdefault(figure, []).append(png)
    return found


def _drawn(svgs: Sequence[str]) -> list[bytes]:
    text = json.dumps(svgs, ensure_ascii=False)
    pages = typst.compile(
        _PAGES.encode(), format="png", ppi=_PIXELS_PER_INCH, font_paths=fonts_for(text), sys_inputs={"svgs": text}
    )
    return pages if isinstance(pages, list) else [pages]


def _pieces(figure: Figure) -> list[str]:
    size = _MOST_ROWS * figure.columns
    starts = range(0, len(figure.panels), size)
    return [figure_svg(replace(figure, panels=figure.panels[start : start + size])) for start in starts]
