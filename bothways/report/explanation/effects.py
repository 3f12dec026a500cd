"""Ratios, average marginal effects, and the fitted mean along each predictor."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from bothways.errors import listing
from bothways.report import canvas, digits
from bothways.report.explanation.common import explained
from bothways.report.parts.estimates import side_by_side
from bothways.report.subject import Subject
from bothways.report.tables import Columns, by_fit, numeric
from bothways.report.view import Block, Cell, Figure, Panel, Paragraph, Row, line
from bothways.results import Estimate, Fit
from bothways.results.explanation import EffectCurve, Effects

_MOST_ROWS = 60
_MOST_PANELS = 18
Drawn = list[tuple[Fit, EffectCurve]]


def blocks(subject: Subject) -> Iterator[Block]:
    effects = next((found.effects for _, found in explained(subject) if found.effects), None)
    if effects is not None:
        yield from _ratios(subject, effects)
        yield from _marginal(subject, effects)
        yield from _figure(subject, effects)


def _ratios(subject: Subject, effects: Effects) -> Iterator[Block]:
    design = subject.design
    keys = [(outcome, term, name) for outcome in design.outcomes for term, name in effects.ratios]
    if not keys:
        return
    against = f" of a class against {design.response.classes[0]}" if design.response.classes else ""
    caption = (
        f"{effects.ratio.capitalize()} ratios, with [{subject.percent} interval]: the factor by which one more unit of "
        f"a term multiplies {design.distribution.multiplied}{against}, the other terms staying as they are. Each is "
        "the exponential of the coefficient's estimate."
    )
    if any(len(term) > 1 for term in design.coding.terms):
        caption += " An interaction's is a ratio of such ratios, and those of its parts hold where it is zero."
    if len(keys) > _MOST_ROWS:
        caption += f" Only the first {_MOST_ROWS} are shown; estimates.csv has all."
    found = [subject.estimates["derived", outcome, name] for outcome, _, name in keys[:_MOST_ROWS]]
    columns = [Columns(subject.cell(fit), [_ratio(e.get(fit.label)) for e in found]) for fit, _ in explained(subject)]
    terms = [Estimate("", outcome, term).label for outcome, term, _ in keys[:_MOST_ROWS]]
    yield from by_fit(caption, "ratios", terms, columns)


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
        )
        if not design.outline.linear:
            lead += " Frequentist errors are by the delta method."
        if effects.repeated:
            lead += f" Not shown, as they equal a coefficient: {listing(effects.repeated, most=4)}."
        yield from side_by_side(subject, keys, lead + " ")
    elif effects.repeated and len(effects.held) > 1 and not effects.omitted:
        yield Paragraph(line("Each average marginal effect equals a coefficient above."))
    if effects.omitted:
        why = "It is left out past 12 predictors, 24 effects or 20 levels, in an offset, or where it is undefined."
        yield Paragraph(line(f"There is no average marginal effect for {listing(effects.omitted, most=5)}. {why}"))


def _figure(subject: Subject, effects: Effects) -> Iterator[Block]:
    """With one predictor, the fitted curve is this plot already."""
    design, panels = subject.design, dict[tuple[str, str], Drawn]()
    for fit, found in explained(subject):
        for curve in found.effects.curves if found.effects else ():
            if any(value is not None for value in curve.estimate):
                panels.setdefault((curve.column, curve.outcome), []).append((fit, curve))
    columns_drawn = {column for column, _ in panels}
    if not panels or (design.profile.curve and columns_drawn == {design.profile.curve.column}):
        return
    shown = list(panels.values())[:_MOST_PANELS]
    response = "probability" if design.is_probability else f"mean of {design.response.label}"
    held = listing((f"{name} at {value}" for name, value in effects.held), most=8)
    caption = (
        f"The fitted {response} along each predictor, with {subject.percent} confidence intervals (shaded, or with "
        f"squares) and credible intervals (dashed, or with circles). The others are held at typical values: {held}."
    )
    if design.groupings:
        caption += " It is the population's mean."
    if undrawn := [name for name in effects.omitted if name not in columns_drawn]:
        caption += f" There is no panel for {listing(undrawn, most=3)}."
    if len(panels) > _MOST_PANELS:
        caption += f" Only the first {_MOST_PANELS} of {len(panels):,} panels are drawn."
    columns = canvas.columns_for(len(shown))
    limits = _range([curve for drawn in shown for _, curve in drawn])
    legend = subject.legend({fit.label: fit for drawn in shown for fit, _ in drawn}.values())
    yield Figure(line(caption), tuple(_panel(subject, drawn, columns, limits) for drawn in shown), columns, legend)


def _range(curves: list[EffectCurve]) -> tuple[float, float]:
    """One scale for all panels: the curves, and as much of the bands as does not flatten them."""
    middles = np.array([value for curve in curves for value in curve.estimate if value is not None])
    ends = np.array([value for curve in curves for value in (*curve.lower, *curve.upper) if value is not None])
    widths = [b - a for c in curves for a, b in zip(c.lower, c.upper, strict=True) if a is not None and b is not None]
    reach = max(np.ptp(middles), 2 * np.median(widths or [0.0]))
    return canvas.padded_range([*middles, *np.clip(ends, middles.min() - reach, middles.max() + reach)], 0.04)


def _panel(subject: Subject, drawn: Drawn, columns: int, limits: tuple[float, float]) -> Panel:
    first = drawn[0][1]
    span, marks = canvas.along(first.grid, first.levels)
    axes = canvas.framed((canvas.PAGE_INCHES / columns, 1.45), span, limits, marks=marks, is_date=first.is_date)
    for index, (fit, curve) in enumerate(drawn):
        _draw(axes, fit, curve, subject.colours[fit.label], 0.5 * (index - (len(drawn) - 1) / 2) / len(drawn))
    heading = f"{first.outcome}: {first.column}" if first.outcome else first.column
    return Panel(line(heading), canvas.to_svg(axes), f"Fitted values along {heading}")


def _draw(axes: Axes, fit: Fit, curve: EffectCurve, colour: str, shift: float) -> None:
    grid, (estimate, lower, upper) = np.array(curve.grid), np.array([curve.estimate, curve.lower, curve.upper], float)
    credible = fit.interval == "credible"
    if curve.levels:
        axes.vlines(grid + shift, lower, upper, color=colour, linewidth=1)
        axes.plot(grid + shift, estimate, "o" if credible else "s", ms=3, color=colour)
        return
    if credible:
        axes.plot(np.r_[grid, np.nan, grid], np.r_[lower, np.nan, upper], color=colour, linewidth=0.7, dashes=(4, 2))
    else:
        axes.fill_between(grid, lower, upper, color=colour, alpha=0.12, linewidth=0)
    axes.plot(grid, estimate, color=colour, linewidth=1.1)
