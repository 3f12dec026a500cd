"""The fitted curve, with bands for the mean and for a new observation."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from bothways.arrays import Floats
from bothways.design.profile import Curve
from bothways.errors import listing
from bothways.report import canvas
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Heading, Panel, line
from bothways.results import Fit

_MOST_CLASSES = 12


def blocks(subject: Subject) -> Iterator[Block]:
    design, curve = subject.design, subject.design.profile.curve
    fits = [fit for fit in subject.fits if any(point.estimate is not None for point in fit.curve)]
    if curve is None or not fits:
        return
    yield Heading("Fitted curve")
    # Classes get a panel each, with the fits overlaid; otherwise each fit gets one.
    plan = [(name, fits) for name in design.response.classes[:_MOST_CLASSES]]
    plan = plan or [("", [fit]) for fit in fits]
    columns = 2 if curve.levels else canvas.columns_for(len(plan))
    limits = (-0.04, 1.04) if subject.design.is_probability else _response_range(curve, fits)
    panels = (_panel(subject, curve, outcome, shown, canvas.PAGE_INCHES / columns, limits) for outcome, shown in plan)
    legend = subject.legend(fits) if design.response.classes else ()
    yield Figure(line(_caption(subject, curve)), tuple(panels), columns, legend)


def _caption(subject: Subject, curve: Curve) -> str:
    band = "bar" if curve.levels else "band"
    text = f"The fitted mean against {curve.column}, with {subject.percent} {band}s for the mean (dark) "
    text += "and for a new observation (light)."
    if subject.design.is_probability:
        text = f"The fitted probability against {curve.column}, with its {subject.percent} {band}."
    if subject.design.groupings:
        text += " It is the population's mean, and a new observation comes from a new group."
    if curve.held:
        held = listing((f"{name} at {value}" for name, value in curve.held), most=8)
        text += f" The curve holds {held}; the points keep their own values, so they may lie far from it."
    if len(curve.points) < subject.design.rows:
        text += f" {len(curve.points):,} of the {subject.design.rows:,} rows are drawn."
    if len(subject.design.response.classes) > _MOST_CLASSES:
        text += f" Only the first {_MOST_CLASSES} classes are drawn."
    return text


def _band(fit: Fit, outcome: str, kind: str) -> Floats:
    """Rows: lower, estimate, upper."""
    points = [(p.lower, p.estimate, p.upper) for p in fit.curve if (p.outcome, p.kind) == (outcome, kind)]
    return np.array(points, dtype=float).T


def _response_range(curve: Curve, fits: Sequence[Fit]) -> tuple[float, float]:
    """The data and the curves, and as much of the bands as does not flatten them."""
    bands = np.concatenate([_band(fit, "", "new") for fit in fits], axis=1)
    core = np.r_[[y for _, y in curve.points], np.nanquantile(bands[1], [0, 1])]
    reach = np.clip(bands[np.isfinite(bands)], core.min() - np.ptp(core), core.max() + np.ptp(core))
    return canvas.padded_range([*core, reach.min(), reach.max()], 0.03)


def _panel(subject: Subject, curve: Curve, outcome: str, fits: list[Fit], width: float, limits: canvas.Range) -> Panel:
    response = "probability" if subject.design.is_probability else subject.design.response.label
    span, marks = canvas.along(curve.grid, curve.levels)
    axes = canvas.framed((width, 0.72 * width), span, limits, curve.column, response, marks, curve.is_date)
    x, y = np.array(curve.points).reshape(-1, 2).T
    if curve.levels:
        x = x + 0.3 * (np.arange(len(x)) * 0.618 % 1 - 0.5)  # spreads ties apart, without randomness
    y = y == subject.design.response.classes.index(outcome) if outcome else y
    axes.plot(x, y, "o", ms=2.4, mew=0, color="#555a62", alpha=0.6 if len(x) < 200 else 0.35, zorder=1.5)
    for index, fit in enumerate(fits):
        _draw_fit(axes, subject, curve, fit, outcome, shift=0.2 * (index - (len(fits) - 1) / 2))
    heading = line(outcome or subject.tag(fits[0]))
    return Panel(heading, canvas.to_svg(axes), f"Fitted {response} against {curve.column}")


def _draw_fit(axes: Axes, subject: Subject, curve: Curve, fit: Fit, outcome: str, shift: float) -> None:
    colour, grid = subject.colours[fit.label], np.array(curve.grid)
    opacities = {"mean": 0.28} if subject.design.is_probability else {"new": 0.12, "mean": 0.28}
    for kind, opacity in opacities.items():
        lower, estimate, upper = _band(fit, outcome, kind)
        if curve.levels:
            axes.vlines(grid + shift, lower, upper, color=colour, alpha=1.5 * opacity, linewidth=6)
        else:
            axes.fill_between(
                grid, lower, upper, color=colour, alpha=opacity / 1.5 if outcome else opacity, linewidth=0
            )
    if curve.levels:
        axes.plot(grid + shift, estimate, "_", ms=10, mew=1.5, color=colour)
    else:
        axes.plot(grid, estimate, color=colour)
