"""The config's hypotheses, and what each fit says of them."""

import re
from collections.abc import Iterator, Sequence

from bothways.errors import listing
from bothways.formula.hypotheses import Combination
from bothways.report.answer import words
from bothways.report.parts.anova import quoted_test, uncorrected
from bothways.report.subject import Subject
from bothways.report.tables import headings, table
from bothways.report.view import Block, Cell, Heading, Row, line
from bothways.results import AnovaRow, Estimate, Fit, Hypothesis

_RAREST = 0.001
_GROUPS = ("sd(", "cor(", "icc(")
_FUNCTION = re.compile(r"(\w*(?:ratio|effect|mean))\((.+)\)")


def blocks(subject: Subject) -> Iterator[Block]:
    fits = [fit for fit in subject.fits if fit.hypotheses]
    if not fits:
        return
    hypotheses = fits[0].hypotheses
    groups = [_rows(subject, fits, index) for index in range(len(hypotheses))]
    header = headings("Hypothesis", "Statement", "Fit", "Result", text_columns=4)
    yield Heading("Hypotheses")
    yield table(line(_caption(subject, hypotheses, fits)), header, groups, wrapping=(0, 1, 2, 3), name="hypotheses")


def _rows(subject: Subject, fits: Sequence[Fit], index: int) -> list[Row]:
    hypothesis = fits[0].hypotheses[index]
    if hypothesis.is_equality:
        fits = [fit for fit in fits if fit.interval == "confidence"] or fits[:1]
    first, *rest = (
        (
            Cell(words.fit_heading(subject, fit), colour=subject.colours[fit.label]),
            Cell(_result(subject, fit, fit.hypotheses[index])),
        )
        for fit in fits
    )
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
        return f"probability {_percent(share, subject.level)}"
    if hypothesis.untested:
        return f"No test: {hypothesis.untested}."
    text = words.p_equals(subject, fit.statistics[hypothesis.p_value] or 0.0)
    if not hypothesis.is_equality:
        return f"one-sided {text}"
    if hypothesis.chi_squared is None:
        return text
    f = None if hypothesis.den_df is None else hypothesis.chi_squared / hypothesis.df
    return f"{quoted_test(AnovaRow(0, '', hypothesis.df, hypothesis.chi_squared, f, den_df=hypothesis.den_df))}, {text}"


def _percent(share: float, level: float) -> str:
    """No number of draws can show that it is zero."""
    if share < _RAREST:
        return f"<{100 * _RAREST:g}%"
    return f"{100 * share:.1f}%" if share < 0.01 else words.chance(share, level)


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
        sentences += filter(None, (uncorrected(subject, fit) for fit in fits))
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
    for weight, name in parts:
        size = f"{abs(weight):.10g}"
        if name:
            size = name if size == "1" else f"{size} × {name}"
        if text:
            text += " − " if weight < 0 else " + "
        elif weight < 0:
            text = "−"
        text += size
    return text


def _words(subject: Subject, term: str) -> str:
    """odds_ratio(smoke[Yes]) is "odds ratio of Smoking: Yes"."""
    if any((role, "", term) in subject.estimates for role in ("auxiliary", "derived")) and term.startswith(_GROUPS):
        return words.variation(subject, term) or term
    found = _FUNCTION.fullmatch(term)
    if found is None or term in subject.design.names:
        return subject.wording.term(term)
    inside = subject.wording.term(found[2])
    if inside == found[2] and ": " in inside:  # as in "smoke: Yes vs No | race = Black"
        column, _, levels = inside.partition(": ")
        inside = f"{subject.label(column)}: {levels.replace(' | ', ', at ')}"
    return f"{found[1].replace('_', ' ')} of {inside}"
