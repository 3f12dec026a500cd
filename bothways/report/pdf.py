"""The view model as a PDF, through Typst."""

import re
from dataclasses import is_dataclass
from typing import Any

import typst
from jinja2 import Environment, PackageLoader, StrictUndefined

from bothways.report.text import matplotlib_fonts, package_folder, printable
from bothways.report.view import Document, Table

# Typst's own fonts, DejaVu Sans and Noto Sans CJK lack these scripts, so only they need the machine's fonts.
_BEYOND_BUNDLED_FONTS = re.compile("[\u0700-\u1cff\ua000-\uabff\U00010000-\U0001ffff]")
MOST_TAGGED_CELLS = 15_000  # the tags that screen readers use take 300 bytes for each


def typst_source(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader("bothways.report"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_literal,
    )
    return environment.get_template("report.typ.j2").render(document=document)


def typeset(source: str, document: Document) -> bytes:
    fonts = fonts_for(source)
    return typst.compile(source.encode(), font_paths=fonts, pdf_tags=_cells(document) <= MOST_TAGGED_CELLS)


def fonts_for(text: str) -> typst.Fonts:
    folders = [matplotlib_fonts(), package_folder("noto_cjk_sans_otc")]
    return typst.Fonts(include_system_fonts=bool(_BEYOND_BUNDLED_FONTS.search(text)), font_paths=folders)


def _cells(document: Document) -> int:
    tables = (block for section in document.sections for block in section.blocks if isinstance(block, Table))
    return sum(len(row) for table in tables for group in table.groups for row in group)


def _literal(value: Any) -> Any:
    """Whatever the template prints becomes a Typst literal, so no text is ever read as markup."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return '"' + printable(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, tuple):
        return "(" + "".join(f"{_literal(item)}, " for item in value) + ")"
    if is_dataclass(value):
        return "(" + ", ".join(f"{name}: {_literal(item)}" for name, item in vars(value).items()) + ")"
    return value
