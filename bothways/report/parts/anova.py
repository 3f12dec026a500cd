"""The test of each whole term, of types II and III. Type I depends on the terms' order, and stays in anova.csv."""

import math
from collections.abc import Collection, Iterator, Sequence

from bothways.design.design import Design
from bothways.errors import listing
from bothways.families import ExponentialFamily
from bothways.report import digits
from bothways.report.answer import words
from bothways.report.subject import Subject
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Heading, Table, line
from bothways.results import AnovaRow, Fit, TermTest, tabled_tests

_MOST_TERMS = 100
TEST_NAMES: dict[TermTest, str] = {
    "F": "F tests",
    "likelihood ratio": "likelihood-ratio tests",
    "penalised likelihood ratio": "penalised likelihood-ratio tests",
    "Satterthwaite": "F tests on Satterthwaite's degrees of freedom",
    "Wald": "Wald tests",
    "D1": "Wald tests pooled over the imputations (D1)",
    "robust Wald": "Wald tests with robust errors",
    "design-based Wald": "design-based Wald tests",
}


def omnibus(subject: Subject, columns: Collection[str], fit: Fit | None = None) -> AnovaRow | None:
    """The type II test of the term that is made of just these variables, by the same errors as the fit's intervals."""
    coding = subject.design.coding
    source = fit or tabled_tests(subject.fits)
    rows = {row.term: row for row in source.anova if row.type == 2 and row.p_value is not None} if source else {}
    for index, term in enumerate(coding.terms):
        if {coding.variables[variable].label for variable in term} == set(columns):
            return rows.get(coding.term_name(index))
    return None


def quoted_test(row: AnovaRow) -> str:
    """As a paper quotes it: 'F(2, 48) = 4.19' or 'χ²(2) = 28.09'."""
    if row.f is None:
        return f"χ²({degrees(row.df)}) = {digits.number(row.sum_sq, -2)}"
    return f"F({degrees(row.df)}, {degrees(row.den_df)}) = {digits.number(row.f, -2)}"


def uncorrected(subject: Subject, fit: Fit) -> str:
    """A sentence for a fit whose checks found its errors too small, and otherwise nothing."""
    effects = fit.explanation.effects if fit.explanation else None
    if effects is None or not effects.correction:
        return ""
    return f"The p-values of {words.fit_name(subject, fit)} are not corrected for what the model checks found."


def degrees(df: float | None) -> str:
    return "" if df is None else f"{df:.1f}".removesuffix(".0")


def blocks(subject: Subject) -> Iterator[Block]:
    if not subject.design.coding.terms:
        return
    # Where fits differ in their errors, each has its own tests.
    by_errors: dict[str, Fit] = {}
    for fit in subject.fits:
        if fit.anova:
            by_errors.setdefault(f"{fit.anova[0].test} {subject.analysis.fits[fit.label].se}", fit)
    if by_errors:
        yield Heading(_heading(subject.design))
    for fit in by_errors.values():
        second = [row for row in fit.anova if row.type == 2]
        third = [row for row in fit.anova if row.type == 3]
        suffix = f"-{fit.label}" if len(by_errors) > 1 else ""
        yield _table(subject, fit, second, f"type-2-tests{suffix}")
        if third and not all(map(_same_test, second, third)):
            yield _table(subject, fit, third, f"type-3-tests{suffix}")


def _heading(design: Design) -> str:
    if design.outline.survey:
        return "Tests of terms"
    if design.outline.has("normal errors"):
        return "Analysis of variance"
    return "Analysis of deviance" if isinstance(design.distribution, ExponentialFamily) else "Tests of terms"


def _same_test(one: AnovaRow, other: AnovaRow) -> bool:
    pairs = ((one.df, other.df), (one.sum_sq, other.sum_sq) if one.f is None else (one.f, other.f))
    return all(math.isclose(a or 0, b or 0, rel_tol=1e-6, abs_tol=1e-9) for a, b in pairs)


def _table(subject: Subject, fit: Fit, rows: Sequence[AnovaRow], name: str) -> Table:
    count = len(subject.design.coding.terms)
    terms, residuals = rows[:count], rows[count:]
    kind, test = terms[0].type, terms[0].test
    caption = f"Type {'I' * kind} {TEST_NAMES[test] if test else 'tests'}, from {fit.label}: "
    if kind == 2:
        caption += "what each term adds to all terms that do not contain it."
    else:
        caption += "each term given all others, averaged equally over the levels of any factor that it interacts with."
    # For lmerTest, a term with a further covariate does not contain another, so its type II is also a test at zero.
    if (kind == 3 or test == "Satterthwaite") and (covariates := _interacting_covariates(subject)):
        caption += f" A term that interacts with {listing(covariates)} is tested where that is zero."
    if any(row.p_value is None for row in terms):
        caption += " The data cannot test a term that has no p-value."
    if doubt := uncorrected(subject, fit):
        caption += f" {doubt}"
    if count > _MOST_TERMS:
        caption += f" Only the first {_MOST_TERMS} terms are shown."
    columns = _columns(subject.design, terms)
    # A family with no deviance has nothing to say of the residuals.
    shown = [*terms[:_MOST_TERMS], *(row for row in residuals if row.sum_sq is not None)]
    body = [[_cells(subject, row, columns)] for row in shown]
    return table(line(caption), headings("Term", *columns), body, name=name)


def _interacting_covariates(subject: Subject) -> list[str]:
    """The numeric variables by which an interaction exceeds another term."""
    coding = subject.design.coding
    terms = [set(term) for term in coding.terms]
    extra = {variable for outer in terms if len(outer) > 1 for own in terms if own < outer for variable in outer - own}
    variables = (coding.variables[index] for index in sorted(extra))
    return [subject.label(variable.label) for variable in variables if not variable.levels]


def _columns(design: Design, rows: Sequence[AnovaRow]) -> tuple[str, ...]:
    has_f = any(row.f is not None for row in rows)
    if rows[0].test in (
        "Satterthwaite",
        "Wald",
        "robust Wald",
        "design-based Wald",
        "D1",
        "penalised likelihood ratio",
    ):
        return ("DF", "Denominator DF", "F", "p") if has_f else ("DF", "χ²", "p")
    if design.outline.has("normal errors"):
        return "DF", "Sum of squares", "Mean square", "F", "p"
    if not isinstance(design.distribution, ExponentialFamily):
        return "DF", "χ²", "p"
    return ("DF", "Deviance", "F", "p") if has_f else ("DF", "Deviance", "p")


def _cells(subject: Subject, row: AnovaRow, columns: tuple[str, ...]) -> tuple[Cell, ...]:
    mean_square = row.sum_sq / row.df if row.sum_sq is not None and row.df else None
    texts = dict.fromkeys(
        ("Sum of squares", "Deviance", "χ²"), digits.number(row.sum_sq, digits.place_of(row.sum_sq, 5))
    )
    texts["DF"] = f"{row.df:,.0f}"
    texts["Denominator DF"] = degrees(row.den_df)
    texts["Mean square"] = digits.number(mean_square, digits.place_of(mean_square, 5))
    texts["F"] = "" if row.f is None else digits.number(row.f, max(digits.place_of(row.f, 5) or -3, -3))
    texts["p"] = digits.p_value(row.p_value, 1 - subject.level)
    return Cell(subject.wording.term(row.term)), *(numeric(texts[column]) for column in columns)
