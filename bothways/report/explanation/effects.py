"""The tables of effects, and the fitted mean along each predictor."""

from collections.abc import Iterator

import numpy as np

from bothways.errors import listing
from bothways.report import canvas, population
from bothways.report.axes import Axes
from bothways.report.explanation.common import explained
from bothways.report.explanation.effect_tables import EffectTables
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Panel, line
from bothways.results import Fit
from bothways.results.explanation import EffectCurve, Effects

_MOST_PANELS = 18
Drawn = list[tuple[Fit, EffectCurve]]


def blocks(subject: Subject) -> Iterator[Block]:
    records = [found.effects for _, found in explained(subject) if found.effects]
    if records:
        effects = next((record for record in records if record.correction), records[0])
        yield from EffectTables(subject, effects).blocks()
        yield from _figure(subject, effects)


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
    response = "probability" if design.is_probability else f"mean of {subject.wording.response}"
    held = listing((f"{subject.label(name)} at {value}" for name, value in effects.held), most=8)
    caption = (
        f"The fitted {response} along each predictor, with {subject.percent} confidence intervals (shaded, or with "
        f"squares) and credible intervals (dashed, or with circles). The others are held at typical values: {held}."
    )
    if design.groupings:
        caption += population.of_means(subject) or " It is the population's mean."
    if undrawn := [subject.label(name) for name in effects.omitted if name not in columns_drawn]:
        caption += f" There is no panel for {listing(undrawn, most=3)}."
    if len(panels) > _MOST_PANELS:
        caption += f" Only the first {_MOST_PANELS} of {len(panels):,} panels are drawn."
    columns = canvas.columns_for(len(shown))
    limits = _range([curve for drawn in shown for _, curve in drawn])
    legend = subject.legend({fit.label: fit for drawn in shown for fit, _ in drawn}.values())
    drawings = tuple(_panel(subject, drawn, columns, limits) for drawn in shown)
    yield Figure(line(caption), drawings, columns, legend, name="effect-curves")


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
    column = subject.wording.with_unit(first.column)
    heading = f"{first.outcome}: {column}" if first.outcome else column
    return Panel(line(heading), axes.svg(), f"Fitted values along {heading}")


def _draw(axes: Axes, fit: Fit, curve: EffectCurve, colour: str, shift: float) -> None:
    grid, (estimate, lower, upper) = np.array(curve.grid), np.array([curve.estimate, curve.lower, curve.upper], float)
    credible = fit.interval == "credible"
    if curve.levels:
        axes.vlines(grid + shift, lower, upper, color=colour, linewidth=1)
        axes.scatter(grid + shift, estimate, "o" if credible else "s", size=3, color=colour)
        return
    if credible:
        axes.plot(np.r_[grid, np.nan, grid], np.r_[lower, np.nan, upper], color=colour, linewidth=0.7, dashes=(4, 2))
    else:
        axes.fill_between(grid, lower, upper, color=colour, alpha=0.12)
    axes.plot(grid, estimate, color=colour, linewidth=1.1)
