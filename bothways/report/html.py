"""The view model as one HTML page that needs no network."""

import re
from itertools import count
from typing import Any

import typst
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bothways.report.fonts import font_faces
from bothways.report.text import printable
from bothways.report.view import Document, Panel

_PAGE = "page.html.j2"
_FONTS_GO_HERE = "<style></style>"


def render_html(document: Document, template: str = _PAGE) -> str:
    formulas: dict[str, Markup] = {}
    fonts, panels = typst.Fonts(include_system_fonts=False), count(1)

    def mathml(source: str, block: bool = False) -> Markup:
        """Typst typesets the maths for both formats, so each formula is written once."""
        markup = f"$ {source} $" if block else f"${source}$"
        if markup not in formulas:
            page = typst.compile(markup.encode(), format="html", font_paths=fonts).decode()
            element = page[page.index("<math") : page.rindex("</math>")] + "</math>"
            formulas[markup] = Markup(element.replace("<mo>", '<mo stretchy="false">'))  # the font has one size
        return formulas[markup]

    environment = Environment(
        loader=PackageLoader("bothways.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters |= {"mathml": mathml, "inline_svg": lambda panel: _inline_svg(panel, next(panels))}
    page = environment.get_template(template).render(document=document)
    return page.replace(_FONTS_GO_HERE, font_faces(page), 1) if template == _PAGE else page


def _printable(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _inline_svg(panel: Panel, number: int) -> Markup:
    """Ids are shared by the whole page, so each panel gets its own. Text holds no `<`, so only tags change."""

    def renamed(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>s{number}", tag[0])

    svg = re.sub(r"<[^>]*>", renamed, panel.svg)
    svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg, count=2).removeprefix("<svg")
    return Markup('<svg role="img" aria-label="{}"').format(printable(panel.description)) + Markup(svg)
