"""Published pages against the pages that the published numbers imply, by what they show and not by their bytes."""

import html
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import chain
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pypdfium2  # type: ignore[import-untyped, unused-ignore]
import pypdfium2.raw as pdfium  # type: ignore[import-untyped, unused-ignore]
from PIL import Image

from bothways.errors import quoted

_MOST_PAIRS = 10_000_000  # aligning is quadratic
_CONTEXT = 8  # words
Block = tuple[str, ...]

FIGURE = "figure:"
NUMBER = re.compile(r"[−+-]?\d+(?:,\d{3})*(?:\.\d+)?")
_TOKEN = re.compile(rf"<[a-zA-Z/!][^<>]*>|{NUMBER.pattern}|[^\W\d]+|\S")
_SVG = re.compile(r"(<svg\b.*?(?:</svg>|\Z))", re.DOTALL)
_HTML_BLOCK = re.compile(r"<table>.*?(?:</table>|\Z)|[^\n]+", re.DOTALL)
# Embedded glyphs depend on the font tools, and the hidden padding of a number on its neighbours.
_UNSEEN = re.compile(r'(?<=data:font/ttf;base64,)[A-Za-z0-9+/=]+| data-pad="[^"1-9]*"')
_SVG_IDS = re.compile(r'( id="|href="#|url\(#)[\w-]+')
_SHAPES = {"g", "defs", "clipPath", "use", "path", "circle", "rect", "text", "tspan"}
_POINTS, _GREY_LEVELS, _PIXELS = 0.05, 48, 800
_MOST_PAGES = 20_000
_MOST_UNPACKED = 1 << 30  # bytes of a Word file's parts, and again of its pictures' pixels
_DRAWN = {"pdf": "page", "docx": "picture"}


def page_differences(name: str, published: bytes, implied: bytes) -> Iterator[str]:
    """Whatever a reader could see: in the text, in the markup, or in the place of any shape."""
    if published == implied:
        return
    ours, theirs = read_output(name, implied), read_output(name, published)
    if ours.blocks != theirs.blocks:
        yield from list(_text_differences(name, ours.blocks, theirs.blocks)) or [
            f"{name} breaks its lines differently."
        ]
        return
    part = _DRAWN.get(name.rpartition(".")[2], "panel")
    if len(ours.drawings) != len(theirs.drawings):
        yield f"{name} has {len(theirs.drawings)} {part}s, not {len(ours.drawings)}."
    for index, (our, their) in enumerate(zip(ours.drawings, theirs.drawings, strict=False), 1):
        if not our.resembles(their):
            yield f"{name} draws {part} {index} differently."


def _text_differences(name: str, ours: list[Block], theirs: list[Block]) -> Iterator[str]:
    """Blocks are aligned first, then the tokens of those that differ."""
    for kind, i, j, k, m in SequenceMatcher(None, ours, theirs).get_opcodes():
        if kind == "equal":
            continue
        earlier = list(chain(*ours[max(i - _CONTEXT, 0) : i]))
        tokens = list(chain(*ours[i:j]))
        for start, our, their in _edits(tokens, list(chain(*theirs[k:m]))):
            yield f"{name} has {_shown(their)} for {_shown(our)}, after {_last_words(earlier + tokens[:start])}."


def _edits(ours: list[str], theirs: list[str]) -> Iterator[tuple[int, list[str], list[str]]]:
    """Where each starts among our tokens, what we have there, and what they have."""
    if [NUMBER.sub("", token) for token in ours] == [NUMBER.sub("", token) for token in theirs]:
        for start, (our, their) in enumerate(zip(ours, theirs, strict=True)):
            if our != their:
                yield start, [our], [their]
    elif len(ours) * len(theirs) > _MOST_PAIRS:
        yield 0, ours, theirs
    else:
        for kind, i, j, k, m in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
            if kind != "equal":
                yield i, ours[i:j], theirs[k:m]


def _shown(tokens: Sequence[str]) -> str:
    return quoted(" ".join(tokens)) if tokens else "nothing"


def _last_words(tokens: Sequence[str]) -> str:
    text = (token for token in tokens[-5 * _CONTEXT :] if len(token) == 1 or not token.startswith("<"))
    return quoted(" ".join(html.unescape(" ".join(text)).split()[-_CONTEXT:]))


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
    if name.endswith(".docx"):
        return _read_word(content)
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


def _read_word(content: bytes) -> Reading:
    """Every part counts, markup and all. Only how the archive and its pictures are compressed may differ."""
    reading, room = Reading(), _MOST_UNPACKED
    unreadable = Reading([("(not a readable Word file)",)])
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
                return unreadable
            for member in archive.infolist():
                reading.blocks.append((member.filename,))
                part = archive.read(member)
                if not member.filename.endswith(".png"):
                    reading.blocks += map(tokens_of, part.decode(errors="replace").split("</w:p>"))
                    continue
                picture = Image.open(io.BytesIO(part), formats=["PNG"])
                room -= 4 * picture.width * picture.height
                if room < 0:
                    return unreadable
                reading.drawings.append(Drawing("", np.asarray(picture.convert("RGBA")), _GREY_LEVELS))
    except (BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError, Image.DecompressionBombError):
        return unreadable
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
