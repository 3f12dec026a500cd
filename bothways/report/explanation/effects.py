"""Ratios and average marginal effects, both ways."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report import digits
from bothways.report.explanation.common import explained
from bothways.report.explanation.effect_plots import figure
from bothways.report.parts.estimates import side_by_side
from bothways.report.subject import Subject, title
from bothways.report.tables import fitting_runs, numeric, table
from bothways.report.view import Block, Cell, Paragraph, Row, line
from bothways.results import Estimate
from bothways.results.explanation import Effects

_MOST_ROWS = 60


def blocks(subject: Subject) -> Iterator[Block]:
    effects = next((found.effects for _, found in explained(subject) if found.effects), None)
    if effects is not None:
        yield from _ratios(subject, effects)
        yield from _marginal(subject, effects)
        yield from figure(subject, effects)


def _ratios(subject: Subject, effects: Effects) -> Iterator[Block]:
    design = subject.design
    keys = [(outcome, term, name) for outcome in design.outcomes for term, name in effects.ratios]
    if not keys:
        return
    against = f" of a class against {design.response.classes[0]}" if design.response.classes else ""
    crossed = any(len(term) > 1 for term in design.coding.terms)
    caption = (
        f"{effects.ratio.capitalize()} ratios, with [{subject.percent} interval]: the factor by which one more unit of "
        f"a term multiplies {design.distribution.multiplied}{against}, the other terms staying as they are. Each is "
        "the exponential of the coefficient's estimate."
        + " An interaction's is a ratio of such ratios, and those of its parts hold where it is zero." * crossed
        + f" Only the first {_MOST_ROWS} are shown; estimates.csv has all." * (len(keys) > _MOST_ROWS)
    )
    keys, fits = keys[:_MOST_ROWS], [fit for fit, _ in explained(subject)]
    bodies = [[_ratio(subject.estimates["derived", o, name].get(fit.label)) for o, _, name in keys] for fit in fits]
    for part, run in enumerate(fitting_runs(bodies)):
        names = (Cell(title(fits[i]), "center", colour=subject.colours[fits[i].label], columns=3) for i in run)
        rows = [
            (Cell(Estimate("", outcome, term).label), *(cell for i in run for cell in bodies[i][row]))
            for row, (outcome, term, _) in enumerate(keys)
        ]
        yield table(line("The ratios, continued." if part else caption), ((Cell("Term"), *names),), [rows])


def _ratio(e: Estimate | None) -> Row:
    if e is None:
        return numeric(digits.ABSENT), Cell(), Cell()
    text = digits.interval(e.estimate, e.lower, e.upper, ratio=True)
    if e.lower is None and e.upper is None:
        return numeric(text.estimate), Cell(), Cell()
    return numeric(text.estimate), numeric(f"[{text.lower},", muted=True), numeric(f"{text.upper}]", muted=True)


def _marginal(subject: Subject, effects: Effects) -> Iterator[Block]:
    design = subject.design
    terms = [term for term in effects.marginal if term not in effects.repeated]
    keys = [("derived", outcome, term) for term in terms for outcome in design.response.classes or ("",)]
    if keys:
        response = "the probability" if design.is_probability else f"mean {design.response.label}"
        lead = (
            f"Average marginal effects: the change in {response} for each unit of a predictor, or between two of its "
            "values, averaged over all the observations."
            + " Frequentist errors are by the delta method." * (not design.outline.linear)
            + f" Not shown, as they equal a coefficient: {listing(effects.repeated, most=4)}." * bool(effects.repeated)
        )
        yield from side_by_side(subject, keys, lead + " ")
    elif effects.repeated and len(effects.held) > 1 and not effects.omitted:
        yield Paragraph(line("Each average marginal effect equals a coefficient above."))
    if effects.omitted:
        why = "It is left out past 12 predictors, 24 effects or 20 levels, in an offset, or where it is undefined."
        yield Paragraph(line(f"There is no average marginal effect for {listing(effects.omitted, most=5)}. {why}"))
