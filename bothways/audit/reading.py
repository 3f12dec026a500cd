"""What a published file shows, as tokens that do not depend on the machine that made it."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pypdfium2  # type: ignore[import-untyped, unused-ignore]
import pypdfium2.raw as pdfium  # type: ignore[import-untyped, unused-ignore]

Block = tuple[str, ...]

FIGURE = "figure:"
NUMBER = re.compile(r"[−+-]?\d+(?:,\d{3})*(?:\.\d+)?")
_TOKEN = re.compile(rf"<[a-zA-Z/!][^<>]*>|{NUMBER.pattern}|[^\W\d]+|\S")
_SVG = re.compile(r"(<svg\b.*?(?:</svg>|\Z))", re.DOTALL)
_HTML_BLOCK = re.compile(r"<table>.*?(?:</table>|\Z)|[^\n]+", re.DOTALL)
# Embedded glyphs depend on the font tools, and the hidden padding of a number on its neighbours.
_UNSEEN = re.compile(r'(?<=data:font/ttf;base64,)[A-Za-z0-9+/=]+| data-pad="[^"1-9]*"')
_SVG_IDS = re.compile(r'( id="|href="#|url\(#)[\w-]+')
_SHAPES = {"g", "defs", "clipPath", "use", "path", "rect", "text", "tspan"}
_POINTS, _GREY_LEVELS, _PIXELS = 0.05, 48, 800
_MOST_PAGES = 20_000


@dataclass(frozen=True)
class Drawing:
    """The shapes in a figure, or the pixels of a page."""

    frame: str
    values: Any
    slack: float

    def resembles(self, other: "Drawing") -> bool:
        if self.frame != other.frame or self.values.shape != other.values.shape:
            return False
        return bool(np.abs(self.values.astype(float) - other.values).max(initial=0) <= self.slack)


@dataclass
class Reading:
    blocks: list[Block] = field(default_factory=list)
    """Paragraphs, tables or lines. A figure's labels are one token."""
    drawings: list[Drawing] = field(default_factory=list)


def tokens_of(text: str) -> Block:
    return tuple(_TOKEN.findall(text))


def read_output(name: str, content: bytes) -> Reading:
    if name.endswith(".pdf"):
        return _read_pdf(content)
    text = content.decode(errors="replace")
    if name.endswith((".html", ".svg")):
        return _read_markup(text)
    if name.endswith(".tex"):
        text = text.replace("$-$", "−")  # a sign is part of its number
    return Reading([tokens_of(paragraph) for paragraph in text.split("\n\n")])


def _read_markup(text: str) -> Reading:
    """Outside figures the markup counts too, since a style can hide one number and show another."""
    reading = Reading()
    for index, piece in enumerate(_SVG.split(_UNSEEN.sub("", text))):
        if index % 2 == 0:
            reading.blocks += map(tokens_of, _HTML_BLOCK.findall(piece))
            continue
        shapes = _SVG_IDS.sub("", "".join(re.findall(r"<[^<>]*>", piece)))
        coordinates = np.array([float(found) for found in re.findall(r"-?[0-9]+\.?[0-9]*", shapes)])
        reading.drawings.append(Drawing(re.sub(r"-?[0-9]+\.?[0-9]*", "", shapes), coordinates, _POINTS))
        labels = html.unescape(re.sub(r"<[^<>]*>", " ", piece))
        unusual = sorted(set(re.findall(r"<(\w+)", piece)) - _SHAPES)
        reading.blocks.append((" ".join([FIGURE, *unusual, *labels.split()]),))
    return reading


def _read_pdf(content: bytes) -> Reading:
    reading = Reading()
    try:
        with pypdfium2.PdfDocument(content) as document:
            for index in range(min(len(document), _MOST_PAGES)):
                page = document[index]
                text = page.get_textpage().get_text_range().rstrip().removesuffix(f"\n{index + 1}")
                reading.blocks += [*map(tokens_of, text.splitlines()), *_overlays(page)]
                pixels = page.render(scale=_PIXELS / max(*page.get_size(), 1), grayscale=True).to_numpy()
                reading.drawings.append(Drawing("", pixels.copy(), _GREY_LEVELS))
    except pypdfium2.PdfiumError:
        return Reading([("(not a readable PDF)",)])
    return reading


def _overlays(page: Any) -> Iterator[Block]:
    """A PDF editor can cover a number with a note or a picture, and leave the text beneath as it was."""
    for _ in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]):
        yield ("(a picture)",)
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        if pdfium.FPDFAnnot_GetSubtype(annotation) != pdfium.FPDF_ANNOT_LINK:
            yield ("(an annotation)",)
        pdfium.FPDFPage_CloseAnnot(annotation)
