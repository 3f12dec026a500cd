"""Ratios, average marginal effects, and the fitted mean along each predictor."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from bothways.errors import listing
from bothways.formula.dates import date_label
from bothways.report import canvas, digits
from bothways.report.explanation.common import explained
from bothways.report.parts.estimates import side_by_side
from bothways.report.subject import Subject, title
from bothways.report.tables import fitting_runs, numeric, table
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
    undrawn = [name for name in effects.omitted if name not in columns_drawn]
    caption = (
        f"The fitted {response} along each predictor, with {subject.percent} confidence intervals (shaded, or with "
        f"squares) and credible intervals (dashed, or with circles). The others are held at typical values: {held}."
        + " It is the population's mean." * bool(design.groupings)
        + f" There is no panel for {listing(undrawn, most=3)}." * bool(undrawn)
        + f" Only the first {_MOST_PANELS} of {len(panels):,} panels are drawn." * (len(panels) > _MOST_PANELS)
    )
    columns, limits = 2 if len(shown) in (1, 2, 4) else 3, _range([curve for drawn in shown for _, curve in drawn])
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
    first, width, marks = drawn[0][1], canvas.PAGE_INCHES / columns, canvas.ticks(limits)
    left = max(map(canvas.text_inches, marks[1]), default=0) + 0.12
    names = [canvas.shortened(level, 12) for level in first.levels]
    longest = max(map(canvas.text_inches, names), default=0)
    turned = (longest + 0.04) * len(names) > width - left - canvas.MARGIN
    axes = canvas.new_axes(width, 1.45 + turned * longest, left, bottom=0.22 + turned * (longest - 0.08))
    for index, (fit, curve) in enumerate(drawn):
        _draw(axes, fit, curve, subject.colours[fit.label], 0.5 * (index - (len(drawn) - 1) / 2) / len(drawn))
    if names:
        canvas.x_scale(axes, (-0.5, len(names) - 0.5), (first.grid, names), turned=turned)
    else:
        span = canvas.padded_range(first.grid, 0.03)
        label = date_label if first.is_date else None
        canvas.x_scale(axes, span, canvas.ticks(span, width - left - canvas.MARGIN, label))
    canvas.y_scale(axes, limits, marks)
    heading = f"{first.outcome}: " * bool(first.outcome) + first.column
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
