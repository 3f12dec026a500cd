"""The config's hypotheses, and what each fit says of them."""

import re
from collections.abc import Iterator, Sequence

from bothways.errors import listing
from bothways.formula.hypotheses import Combination
from bothways.report import digits
from bothways.report.parts.anova import quoted_test, uncorrected
from bothways.report.subject import Subject
from bothways.report.tables import headings, table
from bothways.report.view import Block, Cell, Heading, Row, line
from bothways.results import AnovaRow, Estimate, Fit, Hypothesis

_FUNCTION = re.compile(r"(\w*(?:ratio|effect|mean))\((.+)\)")


def blocks(subject: Subject) -> Iterator[Block]:
    fits = [fit for fit in subject.fits if fit.hypotheses]
    if not fits:
        return
    hypotheses = fits[0].hypotheses
    groups = [_rows(subject, fits, index) for index in range(len(hypotheses))]
    header = headings("Hypothesis", "Statement", "Fit", "Result", text_columns=4)
    yield Heading("Hypotheses")
    yield table(line(_caption(subject, hypotheses, fits)), header, groups, wrapping=(0, 1, 3), name="hypotheses")


def _rows(subject: Subject, fits: Sequence[Fit], index: int) -> list[Row]:
    hypothesis = fits[0].hypotheses[index]
    if hypothesis.is_equality:
        fits = [fit for fit in fits if fit.interval == "confidence"] or fits[:1]
    first, *rest = ((subject.cell(fit), Cell(_result(subject, fit, fit.hypotheses[index]))) for fit in fits)
    statements = (
        f"{_side(subject, one.left)} {one.relation} {_side(subject, one.right)}" for one in hypothesis.statements
    )
    lead = Cell(hypothesis.name, rows=len(fits)), Cell(" and ".join(statements), rows=len(fits))
    return [(*lead, *first), *rest]


def _result(subject: Subject, fit: Fit, hypothesis: Hypothesis) -> str:
    if fit.interval == "credible":
        if hypothesis.is_equality:
            return "No probability: the prior gives an exact equality none."
        share = fit.statistics[hypothesis.probability]
        if share is None:
            return "No probability: the terms have no posterior spread."
        return f"probability {_percent(share, fit.statistic_errors[hypothesis.probability] or 0.0)}"
    if hypothesis.untested:
        return f"No test: {hypothesis.untested}."
    p_value = digits.p_value(fit.statistics[hypothesis.p_value], 1 - subject.level)
    text = f"p < {p_value[1:]}" if p_value.startswith("<") else f"p = {p_value}"
    if not hypothesis.is_equality:
        return f"one-sided {text}"
    if hypothesis.chi_squared is None:
        return text
    f = None if hypothesis.den_df is None else hypothesis.chi_squared / hypothesis.df
    return f"{quoted_test(AnovaRow(0, '', hypothesis.df, hypothesis.chi_squared, f, den_df=hypothesis.den_df))}, {text}"


def _percent(share: float, error: float) -> str:
    """To the digit that the draws support, and never a certainty."""
    decimals = 1 if error < 0.002 else 0
    least = 10.0**-decimals
    if min(share, 1 - share) * 100 < least:
        return f"below {least:g}%" if share < 0.5 else f"above {100 - least:g}%"
    return f"{100 * share:.{decimals}f}%"


def _caption(subject: Subject, hypotheses: Sequence[Hypothesis], fits: Sequence[Fit]) -> str:
    sentences = ["The stated hypotheses."]
    kinds = {fit.interval for fit in fits}
    inequalities = [hypothesis for hypothesis in hypotheses if not hypothesis.is_equality]
    if "confidence" in kinds:
        if inequalities:
            sentences.append("A small one-sided p-value is evidence for the statement.")
        if any(len(hypothesis.statements) > 1 for hypothesis in inequalities):
            sentences.append("For several inequalities, it is the largest of theirs.")
        if len(inequalities) < len(hypotheses):
            sentences.append("For an equality, a small p-value is evidence against it.")
        sentences.append("No p-value is adjusted for multiplicity.")
        sentences += filter(None, dict.fromkeys(map(uncorrected, fits)))
    if "credible" in kinds and inequalities:
        sentences.append("A probability is the posterior probability that the statement is true.")
    terms = {term for one in hypotheses for statement in one.statements for term in statement.margin.weights}
    if any(key[0] == "coefficient" and Estimate(*key).label in terms for key in subject.estimates):
        scale = "" if subject.design.outline.linear else f", on the {subject.design.outline.link} scale"
        sentences.append(f"A predictor stands for its coefficient{scale}.")
    if conditional := _in_interactions(subject, terms):
        sentences.append(
            f"The coefficient of {listing(conditional)} holds only where what it interacts with is at its baseline "
            "or zero."
        )
    return " ".join(sentences)


def _in_interactions(subject: Subject, terms: set[str]) -> list[str]:
    coding = subject.design.coding
    return [
        subject.wording.term(column.name)
        for column in coding.columns
        if column.parts
        and any(term == column.name or term.endswith((f": {column.name}", f"ratio({column.name})")) for term in terms)
        and any(set(coding.terms[column.term]) < set(other) for other in coding.terms)
    ]


def _side(subject: Subject, side: Combination) -> str:
    parts = [(weight, _words(subject, term)) for term, weight in side.weights.items()]
    if side.constant or not parts:
        parts.append((side.constant, ""))
    text = ""
    for weight, words in parts:
        size = f"{abs(weight):.10g}"
        if words:
            size = words if size == "1" else f"{size} × {words}"
        if text:
            text += " − " if weight < 0 else " + "
        elif weight < 0:
            text = "−"
        text += size
    return text


def _words(subject: Subject, term: str) -> str:
    """odds_ratio(smoke[Yes]) is "odds ratio of Smoking: Yes"."""
    found = _FUNCTION.fullmatch(term)
    if found is None or term in subject.design.names:
        return subject.wording.term(term)
    inside = subject.wording.term(found[2])
    if inside == found[2] and ": " in inside:  # as in "smoke: Yes vs No | race = Black"
        column, _, levels = inside.partition(": ")
        inside = f"{subject.label(column)}: {levels.replace(' | ', ', at ')}"
    return f"{found[1].replace('_', ' ')} of {inside}"
