"""A table as Word's XML, with three rules as in a journal. Sizes are in points, and Word's in twentieths of one."""

from collections.abc import Sequence

from bothways.report.exports.widths import pad_ems, placed, widths_of
from bothways.report.exports.word.text import paragraph
from bothways.report.tables import filled_rows
from bothways.report.view import Cell, Span, Table, line

TEXT_POINTS = 475.2
_STYLES = {"TableText": 8.5, "TableSmall": 7}  # with their sizes in styles.xml
_MARGIN, _INDENT = 3, 9
_MOST_ROWS_KEPT_TOGETHER = 30
_RULE = 'w:val="single" w:sz="{}" w:space="0" w:color="000000"'


def table_xml(table: Table) -> str:
    """With its notes. Every table ends in a paragraph, or Word would join it to the next."""
    head = list(filled_rows(table.header, table.width))
    groups = [list(filled_rows(group, table.width)) for group in table.groups]
    body = [row for group in groups for row in group]
    style, widths = _layout(table)
    together = len(body) <= _MOST_ROWS_KEPT_TOGETHER
    rows = [_row(row, widths, style, keep=True, heading=True, ruled=row is head[-1]) for row in head]
    for group in groups:
        for row in group:
            keep = (together and (row is not body[-1] or bool(table.notes))) or row[0].strong or row[0].rows > 1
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
    for start, cell in placed(cells):
        shape = f'<w:tcW w:w="{sum(widths[start : start + cell.columns])}" w:type="dxa"/>'
        if cell.columns > 1:
            shape += f'<w:gridSpan w:val="{cell.columns}"/>'
        if ruled:
            shape += f"<w:tcBorders><w:bottom {_RULE.format(4)}/></w:tcBorders>"
        if heading or cells[0].rows > 1:  # a label that wraps must not part an estimate from the row below
            shape += '<w:vAlign w:val="bottom"/>'
        properties = "<w:keepNext/>" if keep else ""
        if spaced:
            properties += '<w:spacing w:before="70"/>'
        if cell.indent:
            properties += f'<w:ind w:left="{20 * _INDENT}"/>'
        elif cell.pad:
            properties += f'<w:ind w:right="{round(20 * _STYLES[style] * pad_ems(cell.pad))}"/>'
        if cell.align != "left":
            properties += f'<w:jc w:val="{cell.align}"/>'
        text = Span(cell.text, "strong" if cell.strong or (heading and not cell.muted) else "plain", cell.colour)
        written.append(f"<w:tc><w:tcPr>{shape}</w:tcPr>{paragraph(style, line(text), properties)}</w:tc>")
    return "".join([*written, "</w:tr>"])


def _layout(table: Table) -> tuple[str, list[int]]:
    """The style and the columns' widths. Labels wrap before the type shrinks, and numbers last of all."""
    widths = widths_of(table)
    room = TEXT_POINTS - 2 * _MARGIN * table.width
    style = "TableText" if _STYLES["TableText"] * sum(widths.tidy) <= room else "TableSmall"
    size = _STYLES[style]
    return style, [round(20 * (size * ems + 2 * _MARGIN)) for ems in widths.within(room / size)]
