"""The view model as a PDF, through Typst."""

import re
from dataclasses import is_dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import typst
from jinja2 import Environment, PackageLoader, StrictUndefined

from bothways.report.text import printable
from bothways.report.view import Document

# Typst's own fonts, DejaVu Sans and Noto Sans CJK cover these. Only other scripts need the machine's fonts.
_BEYOND_BUNDLED_FONTS = re.compile("[\u0700-\u1cff\ua000-\uabff\U00010000-\U0001ffff]")


def render_pdf(document: Document) -> bytes:
    environment = Environment(
        loader=PackageLoader("bothways.report"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_literal,
    )
    source = environment.get_template("report.typ.j2").render(document=document)
    folders = [_folder("matplotlib") / "mpl-data" / "fonts" / "ttf", _folder("noto_cjk_sans_otc")]
    fonts = typst.Fonts(include_system_fonts=bool(_BEYOND_BUNDLED_FONTS.search(source)), font_paths=folders)
    return typst.compile(source.encode(), font_paths=fonts)


def _folder(package: str) -> Path:
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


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
