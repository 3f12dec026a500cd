"""Typst's maths in other notations. Typst does the parsing, so each formula is written once."""

import unicodedata
from collections.abc import Callable
from functools import cache
from xml.etree import ElementTree

import typst

from bothways.report.pdf import fonts_for
from bothways.report.text import one_line
from bothways.report.view import Document, Equations, Figure, Paragraph, Span, Table

_PLAIN = {"msub": "{}_{}", "msup": "{}^{}", "msubsup": "{}_{}^{}", "mfrac": "({})/({})", "mover": "{}{}"}
_LATEX = {
    "msub": "{{{}}}_{{{}}}",
    "msup": "{{{}}}^{{{}}}",
    "msubsup": "{{{}}}_{{{}}}^{{{}}}",
    "mfrac": r"\frac{{{}}}{{{}}}",
    "mover": r"\overset{{{1}}}{{{0}}}",
}


def mathml(source: str, block: bool = False) -> str:
    return _mathml(source, block)  # one entry in the cache, however the arguments are given


@cache
def _mathml(source: str, block: bool) -> str:
    markup = f"$ {source} $" if block else f"${source}$"
    page = typst.compile(markup.encode(), format="html", font_paths=fonts_for("")).decode()
    return page[page.index("<math") : page.rindex("</math>")] + "</math>"


def convert_all(document: Document) -> None:
    """Fills the cache. Once Typst's threads are busy with the PDF, each small formula would wait for them."""
    for section in document.sections:
        for block in section.blocks:
            match block:
                case Equations():
                    for formula in block.formulas:
                        mathml(formula, block=True)
                case Paragraph(spans=spans) | Table(caption=spans) | Figure(caption=spans):
                    for span in spans:
                        if span.style == "math":
                            mathml(span.text)


def as_text(source: str) -> str:
    return _written(ElementTree.fromstring(mathml(source)), _PLAIN, "√({})", lambda text: text)


def plain(span: Span) -> str:
    return as_text(span.text) if span.style == "math" else one_line(span.text)


def as_latex(source: str, escaped: Callable[[str], str]) -> str:
    """`escaped` makes any text safe outside maths."""

    def leaf(text: str) -> str:
        return text if len(text) == 1 and text.isascii() and text.isalnum() else rf"\text{{{escaped(text)}}}"

    return "$" + _written(ElementTree.fromstring(mathml(source)), _LATEX, r"\sqrt{{{}}}", leaf) + "$"


def _written(element: ElementTree.Element, forms: dict[str, str], root: str, leaf: Callable[[str], str]) -> str:
    if not len(element):
        return leaf(unicodedata.normalize("NFKC", element.text)) if element.text else ""  # italic 𝑥 becomes x
    parts = [_written(child, forms, root, leaf) for child in element]
    if element.tag in forms:
        return forms[element.tag].format(*parts)
    return root.format("".join(parts)) if element.tag == "msqrt" else "".join(parts)
