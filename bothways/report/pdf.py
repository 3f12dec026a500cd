"""The view model as a PDF, through Typst.

Typst holds all that it has laid out. So a long report is set in parts, and their pages are put on those of a frame,
which has the page numbers, the contents and the bookmarks.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import typst

from bothways.report.pdf_tables import table_data
from bothways.report.text import matplotlib_fonts, package_folder, printable
from bothways.report.view import Document, Figure, Heading, Section, Table

# Typst's own fonts, DejaVu Sans and Noto Sans CJK lack these scripts, so only they need the machine's fonts.
_BEYOND_BUNDLED_FONTS = re.compile("[\u0700-\u1cff\ua000-\uabff\U00010000-\U0001ffff]")
_ESCAPES = re.compile(r"\\(?:u00[01][0-9a-f]|.)")
MOST_TAGGED_CELLS = 15_000  # the tags that screen readers use take 300 bytes for each
PART_CELLS = 10_000
_PARTS_AT_ONCE = 2  # Typst reads a part and writes it on one thread
_BLOCK_CELLS = 5  # what a paragraph or a panel weighs

Item = dict[str, Any]
"""Something for report.typ to show."""


def render_pdf(document: Document) -> bytes:
    if sum(map(_cells, document.sections)) > MOST_TAGGED_CELLS:
        return _in_parts(document)
    details, items = _first_detail(document), [_opening(document)]
    for index in range(len(document.sections)):
        items += [{"kind": "contents"}] * (index == details) + list(_items(document, index))
    return _typeset(document, items, tagged=True)


def fonts_for(text: str) -> typst.Fonts:
    return _fonts(bool(_BEYOND_BUNDLED_FONTS.search(text)))


@cache
def _fonts(with_machines: bool) -> typst.Fonts:
    folders = [matplotlib_fonts(), package_folder("noto_cjk_sans_otc")]
    return typst.Fonts(include_system_fonts=with_machines, font_paths=folders)


def _in_parts(document: Document) -> bytes:
    from bothways.report.pdf_parts import Part, joined  # pypdf is slow to import

    def part_of(run: range) -> tuple[Part, list[Item]]:
        """With the frame's pages for it."""
        items = [_opening(document)] * (run.start == 0) + [item for index in run for item in _items(document, index)]
        part = Part(_typeset(document, items, earlier=run.start, numbered=False))
        headings = [item for item in items if item["kind"] == "heading"]
        pages: list[Item] = [{"kind": "page", "headings": []} for _ in part.pages]
        for heading, (page, top) in zip(headings, part.heading_places(), strict=True):
            pages[page]["headings"].append(heading | {"top": top})
        return part, pages

    runs, details = list(_runs(document)), _first_detail(document)
    main, appendix, frame = list[Part](), list[Part](), list[Item]()
    with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
        for first in range(0, len(runs), _PARTS_AT_ONCE):
            some = runs[first : first + _PARTS_AT_ONCE]
            for run, (part, pages) in zip(some, pool.map(part_of, some), strict=True):
                frame += [{"kind": "contents"}] * (run.start == details) + pages
                (main if run.start < details else appendix).append(part)
            forget_layouts()
    content = _typeset(document, frame)
    forget_layouts()
    return joined(content, main, appendix)


def forget_layouts() -> None:
    """Typst frees what it has laid out only when ten further compilations have had no use for it."""
    for _ in range(11):
        typst.compile(b"", font_paths=_fonts(False), format="svg")


def _runs(document: Document) -> Iterator[range]:
    """The sections of each part. The contents come between two of them."""
    start, weight, details = 0, 0, _first_detail(document)
    for index, section in enumerate(document.sections):
        panels = sum(len(block.panels) for block in section.blocks if isinstance(block, Figure))
        own = _cells(section) + _BLOCK_CELLS * (len(section.blocks) + panels)
        if index > start and (weight + own > PART_CELLS or index == details):
            yield range(start, index)
            start, weight = index, 0
        weight += own
    yield range(start, len(document.sections))


def _cells(section: Section) -> int:
    tables = (block for block in section.blocks if isinstance(block, Table))
    return sum(len(row) for table in tables for group in table.groups for row in group)


def _first_detail(document: Document) -> int:
    sections = document.sections
    return next((index for index, section in enumerate(sections) if section.is_detail), len(sections))


def _opening(document: Document) -> Item:
    return {"kind": "opening", "title": document.title, "subtitle": document.subtitle, "summary": document.opening}


def _items(document: Document, index: int) -> Iterable[Item]:
    section, counts = document.sections[index], Counter[str]()
    if section.role == "appendix" and index != _first_detail(document):
        yield {"kind": "break"}
    yield {"kind": "heading", "level": 1, "text": section.title}
    for block in section.blocks:
        counts[block.kind] += 1
        label = f"{block.kind.capitalize()} {index + 1}.{counts[block.kind]}."
        match block:
            case Heading():
                yield {"kind": "heading", "level": 2, "text": block.text}
            case Table(caption=caption, notes=notes):
                yield {"kind": "table", "label": label, "caption": caption, "grid": table_data(block), "notes": notes}
            case _:
                yield _fields(block) | {"label": label}


def _fields(record: Any) -> Item:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _typeset(
    document: Document, items: Sequence[Item], earlier: int = 0, numbered: bool = True, tagged: bool = False
) -> bytes:
    """`earlier` counts the sections before these."""
    given = {"title": document.title, "items": items, "earlier": earlier, "numbered": numbered}
    text = json.dumps(given, default=_fields, ensure_ascii=False, separators=(",", ":"))
    text = printable(_ESCAPES.sub(lambda found: "\ufffd" if found[0][1] in "ubf" else found[0], text))
    source = (Path(__file__).parent / "templates" / "report.typ").read_bytes()
    return typst.compile(source, font_paths=fonts_for(text), sys_inputs={"report": text}, pdf_tags=tagged)
