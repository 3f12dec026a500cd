"""Lines of text as Word's paragraphs and runs."""

import re
import unicodedata
from collections.abc import Iterator
from html import escape
from xml.etree import ElementTree

from bothways.report import formulas
from bothways.report.text import one_line
from bothways.report.view import Line, Span

_STYLES = {"plain": "", "strong": "<w:b/>", "code": '<w:rStyle w:val="Code"/>', "fit": ""}
_SCRIPTS = {"msub": ("subscript",), "msup": ("superscript",), "msubsup": ("subscript", "superscript")}
_SPACED = set("=∼∝≈≠<>≤≥+−×|∣")


def paragraph(style: str, spans: Line, properties: str = "") -> str:
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{properties}</w:pPr>{runs(spans)}</w:p>'


def equation(source: str) -> str:
    written = "".join(_formula(ElementTree.fromstring(formulas.mathml(source, block=True)), ""))
    return f'<w:p><w:pPr><w:pStyle w:val="Equation"/></w:pPr>{written}</w:p>'


def runs(spans: Line) -> str:
    return "".join(map(_span, spans))


def _span(span: Span) -> str:
    if span.style == "math":
        return "".join(_formula(ElementTree.fromstring(formulas.mathml(span.text)), ""))
    dot = _run("●\u00a0", f'<w:color w:val="{escape(span.colour.removeprefix("#"))}"/>') if span.colour else ""
    return dot + _run(span.text, _STYLES[span.style])


def _run(text: str, properties: str = "") -> str:
    if not text:
        return ""
    formatting = f"<w:rPr>{properties}</w:rPr>" if properties else ""
    return f'<w:r>{formatting}<w:t xml:space="preserve">{escape(one_line(text), quote=False)}</w:t></w:r>'


def _formula(element: ElementTree.Element, script: str) -> Iterator[str]:
    """MathML as ordinary runs on one line. Word's own equations would be blank in LibreOffice without its Math."""
    position = f'<w:vertAlign w:val="{script}"/>' if script else ""
    if not len(element):
        yield _symbol(element, position)
    elif element.tag in _SCRIPTS:
        yield from _formula(element[0], script)
        for child, own in zip(element[1:], _SCRIPTS[element.tag], strict=True):
            if script:  # Word has one level of scripts
                yield _run("_" if own == "subscript" else "^", position)
                yield from _bracketed(child, script, position)
            else:
                yield from _formula(child, own)
    elif element.tag == "mfrac":
        yield from _bracketed(element[0], script, position)
        yield _run("/", position)
        yield from _bracketed(element[1], script, position)
        yield _run("\u2009", position)
    elif element.tag == "msqrt":
        yield _run("√", position)
        yield from _bracketed(element[0] if len(element) == 1 else _row(element), script, position)
    elif element.tag == "mover" and not len(element[0]):
        yield _symbol(element[0], position, accent=element[1].text or "")
    else:
        for child in element:
            yield from _formula(child, script)


def _row(element: ElementTree.Element) -> ElementTree.Element:
    row = ElementTree.Element("mrow")
    row.extend(element)
    return row


def _bracketed(element: ElementTree.Element, script: str, position: str) -> Iterator[str]:
    if element.tag not in ("mrow", "mfrac"):
        yield from _formula(element, script)
        return
    yield _run("(", position)
    yield from _formula(element, script)
    yield _run(")", position)


def _symbol(element: ElementTree.Element, position: str, accent: str = "") -> str:
    """Typst writes an italic or a bold letter as a character of its own, which few fonts have."""
    if element.tag == "mspace":
        return _run(" ", position)
    given = element.text or ""
    text = unicodedata.normalize("NFKC", given) + accent
    name = unicodedata.name(given[0], "") if given else ""
    face = "<w:b/>" if "BOLD" in name else ""
    if re.search("ITALIC|PLANCK", name):
        face += "<w:i/>"
    if element.tag == "mo" and not position:
        if text in _SPACED and element.get("form") != "prefix":
            text = f" {text} "
        elif text == ",":
            text = ", "
        elif text.isalpha():  # such as log
            text = f"\u2009{text}\u2009"
    return _run(text, face + position)
