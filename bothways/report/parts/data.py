"""The data: rows used and left out, and how each column was read."""

from collections.abc import Iterator

from bothways.design.design import Design
from bothways.design.profile import ColumnProfile
from bothways.errors import counted, listing
from bothways.formula.dates import DATE_UNIT, date_label
from bothways.report import digits
from bothways.report.parts import arms
from bothways.report.subject import Subject
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Heading, Paragraph, code, line

_REASONS = {
    "skipped": "named in skip_rows",
    "subset": "outside the subset",
    "other_level": "in the other levels",
    "no_level": "whose level is missing",
    "missing": "with a missing value",
    "weight": "with a weight of zero",
    "singleton": "alone in a level of the fixed effects",
    "no_variation": "in levels of the fixed effects whose response never varies",
    "separated": "predicted with certainty (separation)",
}
_WEIGHTING = {
    "frequency": "Each row stands for as many observations as its weight.",
    "precision": "Each row's variance is inversely proportional to its weight.",
    "sampling": "Each row represents a share of the population in proportion to its weight.",
}


def blocks(subject: Subject) -> Iterator[Block]:
    design, analysis = subject.design, subject.analysis
    yield Heading("Data")
    words = line("From ", code(analysis.data), f", read as {design.profile.source}, {rows_sentence(design)}")
    if analysis.subset:
        words += line(" The subset is ", code(analysis.subset), ".")
    if analysis.weights:
        words += line(" The weights are in ", code(analysis.weights.column), f". {_WEIGHTING[analysis.weights.kind]}")
    yield Paragraph(words)
    if design.profile.arms:
        yield from arms.blocks(subject, design.profile.arms)
        return
    columns = design.profile.columns
    caption = "The columns in use, summarised over the rows used. A row may be missing in several columns."
    if design.weighting == "sampling":
        caption += " The means and SDs of the model's columns are weighted, and counts are not."
    if len(columns) > arms.MOST_COLUMNS:
        caption += f" Only the first {arms.MOST_COLUMNS} of {len(columns):,} are listed."
    rows = [(Cell(c.name), Cell(kind_of(c)), Cell(values_of(c)), numeric(f"{c.missing:,}")) for c in columns]
    header = headings("Column", "Read as", "Values", "Missing", text_columns=3)
    yield table(line(caption), header, [[row] for row in rows[: arms.MOST_COLUMNS]], wrapping=(0, 2))


def left_out(design: Design) -> str:
    return listing(f"{count:,} {_REASONS[reason]}" for reason, count in design.profile.left_out.items() if count)


def rows_sentence(design: Design) -> str:
    total = f" ({counted(design.n, 'observation')})" if design.weighting == "frequency" else ""
    if reasons := left_out(design):
        return f"{design.rows:,} of {counted(design.profile.rows_read, 'row')} are used{total}. Left out: {reasons}."
    return f"all {counted(design.rows, 'row')} are used{total}."


def kind_of(column: ColumnProfile) -> str:
    return {"date": f"date, in {DATE_UNIT}", "logical": "true or false"}.get(column.kind, column.kind)


def values_of(column: ColumnProfile) -> str:
    if column.groups:
        return counted(column.groups, "group")
    if column.moments is None:
        return listing((f"{level} ({count:,.0f})" for level, count in column.levels), most=10)
    mean, sd, least, greatest = column.moments
    if column.kind == "date":
        return f"{date_label(least)} to {date_label(greatest)}"
    place = digits.place_of(sd) if sd < float("inf") else None
    ends = (digits.significant(end, 15) if end % 1 == 0 else digits.number(end, place) for end in (least, greatest))
    return f"mean {digits.number(mean, place)}, SD {digits.number(sd, place)}, from {' to '.join(ends)}"
