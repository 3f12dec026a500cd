"""The fitted mean along each predictor, with every fit overlaid."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from bothways.errors import listing
from bothways.formula.dates import date_label
from bothways.report import canvas
from bothways.report.explanation.common import explained
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Panel, line
from bothways.results import Fit
from bothways.results.explanation import EffectCurve, Effects

_MOST_PANELS = 18
Drawn = list[tuple[Fit, EffectCurve]]


def figure(subject: Subject, effects: Effects) -> Iterator[Block]:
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
