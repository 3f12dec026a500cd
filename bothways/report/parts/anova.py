"""The analysis of variance."""

from collections.abc import Iterator

from bothways.design.design import Design
from bothways.families import ExponentialFamily
from bothways.report import digits
from bothways.report.subject import Subject
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Heading, line
from bothways.results import AnovaRow

_MOST_ROWS = 100
_CAPTIONS = {
    1: "Sequential (type I) {}: what each term adds to those above it.",
    2: "Type II {}: what each term adds to all terms that do not contain it.",
}


def blocks(subject: Subject) -> Iterator[Block]:
    rows = next((fit.anova for fit in subject.fits if fit.anova), ())
    heading, contents, columns = _layout(subject.design)
    shown = {kind: [_cells(row, columns, subject.level) for row in rows if row.type == kind] for kind in _CAPTIONS}
    if len(shown[1]) < 2:
        return
    yield Heading(heading)
    same = shown[1] == shown[2]
    for kind in (1,) if same else (1, 2):
        *terms, residuals = shown[kind]
        caption = _CAPTIONS[kind].format(contents)
        if same:
            caption += " Type II is the same."
        if len(terms) > _MOST_ROWS:
            caption += " anova.csv has all terms."
        body = terms[:_MOST_ROWS]
        if rows[-1].sum_sq is not None:  # a family with no deviance has nothing to say of the residuals
            body.append(residuals)
        yield table(line(caption), headings("Term", *columns), [[row] for row in body])


def _layout(design: Design) -> tuple[str, str, tuple[str, ...]]:
    """The heading, what the rows are, and the columns."""
    family = design.distribution
    if design.outline.has("normal errors"):
        return "Analysis of variance", "sums of squares", ("DF", "Sum of squares", "Mean square", "F", "p")
    if not isinstance(family, ExponentialFamily):
        return "Likelihood-ratio tests", "tests", ("DF", "χ²", "p")
    tests = ("F", "p") if family.dispersion_from_residuals else ("p",)
    return "Analysis of deviance", "tests", ("DF", "Deviance", *tests)


def _cells(row: AnovaRow, columns: tuple[str, ...], level: float) -> tuple[Cell, ...]:
    mean_square = row.sum_sq / row.df if row.sum_sq is not None and row.df else None
    texts = dict.fromkeys(
        ("Sum of squares", "Deviance", "χ²"), digits.number(row.sum_sq, digits.place_of(row.sum_sq, 5))
    )
    texts["DF"] = f"{row.df:,.0f}"
    texts["Mean square"] = digits.number(mean_square, digits.place_of(mean_square, 5))
    texts["F"] = "" if row.f is None else digits.number(row.f, max(digits.place_of(row.f, 5) or -3, -3))
    texts["p"] = digits.p_value(row.p_value, 1 - level)
    return Cell(row.term), *(numeric(texts[column]) for column in columns)
