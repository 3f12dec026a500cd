"""A table as Word's XML, with three rules as in a journal. Sizes are in points, and Word's in twentieths of one."""

from collections.abc import Iterator, Sequence

from bothways.report.exports.word.text import paragraph
from bothways.report.tables import by_column, filled_rows
from bothways.report.text import text_width
from bothways.report.view import Cell, Span, Table, line

TEXT_POINTS = 475.2
_STYLES = {"TableText": 8.5, "TableSmall": 7}  # with their sizes in styles.xml
_EM, _BOLD_EM = 1.05, 1.2  # of DejaVu Serif, which stands in where Times is missing, beside the font that is measured
_MARGIN, _INDENT = 3, 9
_LONGEST_WORD = 12  # ems; a longer one is broken
_MOST_ROWS_KEPT_TOGETHER = 30
_RULE = 'w:val="single" w:sz="{}" w:space="0" w:color="000000"'


def table_xml(table: Table) -> str:
    """With its notes. Every table ends in a paragraph, or Word would join it to the next."""
    head = list(filled_rows(table.header, table.width))
    groups = [list(filled_rows(group, table.width)) for group in table.groups]
    body = [row for group in groups for row in group]
    style, widths = _layout(head, body)
    together = len(body) <= _MOST_ROWS_KEPT_TOGETHER
    rows = [_row(row, widths, style, keep=True, heading=True, ruled=row is head[-1]) for row in head]
    for group in groups:
        for row in group:
            keep = (together and (row is not body[-1] or bool(table.notes))) or row[0].strong
            rows.append(_row(row, widths, style, keep, spaced=row is group[0] and len(groups) > 1))
    margins = "".join(f'<w:{side} w:w="{20 * _MARGIN}" w:type="dxa"/>' for side in ("left", "right"))
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    notes = "".join(paragraph("TableNote", note) for note in table.notes or ((),))
    return (
        f'<w:tbl><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        f"<w:tblBorders><w:top {_RULE.format(8)}/><w:bottom {_RULE.format(8)}/></w:tblBorders>"
        f'<w:tblLayout w:type="fixed"/><w:tblCellMar>{margins}</w:tblCellMar></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>{notes}"
    )


def _row(
    cells: Sequence[Cell],
    widths: Sequence[int],
    style: str,
    keep: bool,
    heading: bool = False,
    ruled: bool = False,
    spaced: bool = False,
) -> str:
    written = ["<w:tr><w:trPr><w:cantSplit/>", "<w:tblHeader/>" if heading else "", "</w:trPr>"]
    for start, cell in _placed(cells):
        shape = f'<w:tcW w:w="{sum(widths[start : start + cell.columns])}" w:type="dxa"/>'
        if cell.columns > 1:
            shape += f'<w:gridSpan w:val="{cell.columns}"/>'
        if ruled:
            shape += f"<w:tcBorders><w:bottom {_RULE.format(4)}/></w:tcBorders>"
        if heading:
            shape += '<w:vAlign w:val="bottom"/>'
        properties = "<w:keepNext/>" if keep else ""
        if spaced:
            properties += '<w:spacing w:before="70"/>'
        if cell.indent:
            properties += f'<w:ind w:left="{20 * _INDENT}"/>'
        elif cell.pad:
            properties += f'<w:ind w:right="{round(20 * _STYLES[style] * _pad_ems(cell.pad))}"/>'
        if cell.align != "left":
            properties += f'<w:jc w:val="{cell.align}"/>'
        text = Span(cell.text, "strong" if cell.strong or (heading and not cell.muted) else "plain", cell.colour)
        written.append(f"<w:tc><w:tcPr>{shape}</w:tcPr>{paragraph(style, line(text), properties)}</w:tc>")
    return "".join([*written, "</w:tr>"])


def _placed(cells: Sequence[Cell]) -> Iterator[tuple[int, Cell]]:
    start = 0
    for cell in cells:
        yield start, cell
        start += cell.columns


def _pad_ems(pad: str) -> float:
    """In Times, a digit is half an em wide, and most punctuation half of that."""
    return sum(0.5 if character.isalnum() or character == "×" else 0.28 for character in pad)


def _layout(head: Sequence[Sequence[Cell]], body: Sequence[Sequence[Cell]]) -> tuple[str, list[int]]:
    """The style and the columns' widths. Text wraps before the type shrinks, and numbers break last of all."""
    least, most = _ems(head, body)
    for style, size in _STYLES.items():
        room = (TEXT_POINTS - 2 * _MARGIN * len(least)) / size
        if sum(least) <= room:
            share = min((room - sum(least)) / (sum(most) - sum(least) or 1), 1)
            ems = [low + share * (high - low) for low, high in zip(least, most, strict=True)]
            return style, [round(20 * (size * own + 2 * _MARGIN)) for own in ems]
    return style, [round(20 * TEXT_POINTS * own / sum(least)) for own in least]


def _ems(head: Sequence[Sequence[Cell]], body: Sequence[Sequence[Cell]]) -> tuple[list[float], list[float]]:
    """Each column's width if its text wraps wherever it can, and if it never does."""
    count = len(by_column(head[0]))
    least, most = [1.0] * count, [1.0] * count
    cells = [(start, cell, True) for row in head for start, cell in _placed(row)]
    cells += [(start, cell, cell.strong) for row in body for start, cell in _placed(row)]
    for start, cell, is_heading in sorted(cells, key=lambda found: found[1].columns):
        extra = 1.3 * _pad_ems(cell.pad) + (1.5 if cell.indent or cell.colour else 0)
        em = _BOLD_EM if is_heading else _EM
        wraps = is_heading or cell.align != "right"
        whole = em * text_width(cell.text) + extra
        word = em * max(map(text_width, cell.text.split()), default=0) + extra
        span = range(start, start + cell.columns)
        for widths, needed in ((least, min(word, _LONGEST_WORD) if wraps else whole), (most, whole + 0.8)):
            lacking = max(needed - sum(widths[column] for column in span), 0)
            for column in span:
                widths[column] += lacking / cell.columns
    return least, [max(pair) for pair in zip(least, most, strict=True)]
