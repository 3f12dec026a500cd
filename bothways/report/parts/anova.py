"""The analysis of variance."""

from collections.abc import Iterator
from operator import itemgetter

from bothways.report import digits
from bothways.report.subject import Subject
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Heading, Row, line
from bothways.results import AnovaRow

_MOST_ROWS = 100
_CAPTIONS = {
    1: "Sequential (type I) {}: what each term adds to those above it.",
    2: "Type II {}: what each term adds to all terms that do not contain it.",
}


def blocks(subject: Subject) -> Iterator[Block]:
    rows = next((fit.anova for fit in subject.fits if fit.anova), ())
    names, gaussian = ("Term", "DF", "Sum of squares", "Mean square", "F", "p"), subject.design.family == "gaussian"
    columns = (0, 1, 2, 3, 4, 5) if gaussian else (0, 1, 2, 4, 5) if subject.design.family == "gamma" else (0, 1, 2, 5)
    header = headings(*("Deviance" if index == 2 and not gaussian else names[index] for index in columns))
    shown = {
        kind: [itemgetter(*columns)(_cells(row, subject.level)) for row in rows if row.type == kind]
        for kind in _CAPTIONS
    }
    if len(shown[1]) < 2:
        return
    yield Heading("Analysis of variance" if gaussian else "Analysis of deviance")
    same = shown[1] == shown[2]
    for kind in list(_CAPTIONS)[: 2 - same]:
        *terms, residuals = shown[kind]
        caption = _CAPTIONS[kind].format("sums of squares" if gaussian else "tests") + " Type II is the same." * same
        caption += " anova.csv has all terms." * (len(terms) > _MOST_ROWS)
        yield table(line(caption), header, [[row] for row in (*terms[:_MOST_ROWS], residuals)])


def _cells(row: AnovaRow, level: float) -> Row:
    mean_square = row.sum_sq / row.df if row.sum_sq is not None and row.df else None
    sums = (digits.number(value, digits.place_of(value, 5)) for value in (row.sum_sq, mean_square))
    f = "" if row.f is None else digits.number(row.f, max(digits.place_of(row.f, 5) or -3, -3))
    return Cell(row.term), *map(numeric, (f"{row.df:,.0f}", *sums, f, digits.p_value(row.p_value, 1 - level)))
