"""Tables and prose as GitHub-flavoured Markdown, which Pandoc reads too."""

import re
from collections.abc import Iterable, Sequence

from bothways.report import formulas
from bothways.report.tables import by_column, filled_rows, joined_headings, numeric_columns
from bothways.report.text import one_line
from bothways.report.view import Block, Cell, Heading, Line, Paragraph, Span, Table

# Brackets make no link unless "(" or ":" follows, so intervals and terms stay readable.
_MARKUP = re.compile(r"[\\`*_<>|~&$^@#{}]|(?<=\])[(:\[]|:(?=//)|(?<=www)\.")


def escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: "\\" + found[0], one_line(text))


def prose(blocks: Sequence[Block]) -> str:
    texts = (
        f"## {escaped(block.text)}" if isinstance(block, Heading) else _paragraph(block.spans)
        for block in blocks
        if isinstance(block, Heading | Paragraph)
    )
    return "\n\n".join(texts) + "\n"


def table(block: Table) -> str:
    """Markdown has one row of headings and no spans, so each column's headings are joined."""
    lines = [
        _row(map(escaped, joined_headings(block))),
        _row("--:" if numeric else ":--" for numeric in numeric_columns(block)),
        *(_cells(row) for group in block.groups for row in filled_rows(group, block.width)),
    ]
    return "\n\n".join([_paragraph(block.caption), "\n".join(lines), *map(_paragraph, block.notes)]) + "\n"


def _cells(cells: Sequence[Cell]) -> str:
    return _row(map(_cell, by_column(cells)))


def _cell(cell: Cell) -> str:
    text = escaped(cell.text)
    if cell.strong and text.strip():
        text = f"**{text.strip()}**"
    return f"&emsp;{text}" if cell.indent else text


def _row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _paragraph(spans: Line) -> str:
    """One that starts like an item of a list stays a paragraph."""
    return re.sub(r"^(\d*)([-+.)]) ", r"\1\\\2 ", "".join(map(_span, spans)).strip())


def _span(span: Span) -> str:
    if span.style == "code":
        text = one_line(span.text)
        fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
        return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"
    return escaped(formulas.plain(span))
