"""A figure's panels, titles and legend as one SVG that stands alone. Sizes are in points."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from bothways.report import formulas
from bothways.report.text import text_width, with_own_ids
from bothways.report.view import Figure, Line, Panel

_WIDTH, _FONT, _LINE, _GAP = 475.2, 8, 11, 8
_INK = "#1b1e23"
_DOT = "● "
_ROOT = re.compile(r'<svg\b[^>]*\bviewBox="0 0 ([\d.]+) ([\d.]+)"[^>]*>(.*)</svg>', re.DOTALL)


class _Word(NamedTuple):
    text: str
    colour: str = ""


def figure_svg(figure: Figure) -> str:
    """The caption is the SVG's description and is not drawn, since a paper sets its own."""
    entries = [word for span in figure.legend for word in (*_words((span,)), _Word("   "))]
    legend = _wrapped(entries, _WIDTH, "DejaVuSans.ttf")
    shapes = list(_texts(legend, 0, 0, "start", "normal"))
    top = float(len(legend) * _LINE + _GAP) if legend else 0.0
    width = _WIDTH / figure.columns
    for first in range(0, len(figure.panels), figure.columns):
        row = figure.panels[first : first + figure.columns]
        titles = [_wrapped(_words(panel.title), width - _GAP, "DejaVuSans-Bold.ttf") for panel in row]
        drawn = [_scaled(panel, first + index, width) for index, panel in enumerate(row)]
        top += max(len(title) * _LINE + height for title, (height, _) in zip(titles, drawn, strict=True))
        for index, (title, (height, content)) in enumerate(zip(titles, drawn, strict=True)):
            shapes += _texts(title, (index + 0.5) * width, top - height - len(title) * _LINE, "middle", "bold")
            shapes.append(f'<g transform="translate({index * width:.2f} {top - height:.2f})">{content}</g>')
        top += _GAP
    caption = escape("".join(map(formulas.plain, figure.caption)))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{_WIDTH}pt" height="{top:.2f}pt" viewBox="0 0 {_WIDTH} {top:.2f}" role="img">\n'
        f'<desc>{caption}</desc>\n<rect width="{_WIDTH}" height="{top:.2f}" fill="#ffffff"/>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def _scaled(panel: Panel, number: int, width: float) -> tuple[float, str]:
    """Its height and its shapes, at this width. Not as a nested <svg>, which some editors draw wrongly."""
    root = _ROOT.search(with_own_ids(panel.svg, number))
    assert root is not None, "a panel has a viewBox at the origin"
    scale = width / float(root[1])
    return float(root[2]) * scale, f'<g transform="scale({scale:.5g})">{root[3]}</g>'


def _words(spans: Line) -> Iterator[_Word]:
    """A long word comes in pieces, so that it can be broken."""
    for span in spans:
        for index, piece in enumerate(re.findall(r"\S{1,12} ?| ", formulas.plain(span))):
            yield _Word(piece, span.colour if span.style == "fit" and not index else "")


def _points(word: _Word, font: str) -> float:
    text = _DOT + word.text if word.colour else word.text
    return _FONT * text_width(text, font)


def _wrapped(words: Iterable[_Word], width: float, font: str) -> list[list[_Word]]:
    lines: list[list[_Word]] = []
    used = width
    for word in words:
        if used + _points(word, font) > width:
            if word.text.isspace():
                continue
            lines.append([])
            used = 0.0
        lines[-1].append(word)
        used += _points(word, font)
    return lines


def _with_dot(word: _Word) -> str:
    dot = f'<tspan fill="{escape(word.colour)}">{_DOT}</tspan>' if word.colour else ""
    return dot + escape(word.text)


def _texts(lines: Sequence[Sequence[_Word]], x: float, top: float, anchor: str, weight: str) -> Iterator[str]:
    style = f'font-family="\'DejaVu Sans\', sans-serif" font-size="{_FONT}" font-weight="{weight}" fill="{_INK}"'
    for index, words in enumerate(lines):
        content = "".join(map(_with_dot, words))
        place = f'x="{x:.2f}" y="{top + index * _LINE + _FONT:.2f}" text-anchor="{anchor}"'
        yield f'<text {place} {style} xml:space="preserve">{content.rstrip()}</text>'
