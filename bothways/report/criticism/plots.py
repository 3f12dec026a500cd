"""Residual, Q-Q, influence and calibration plots."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.report import canvas
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Panel, line
from bothways.results.criticism import CalibrationBin, Diagnosis

INK = "#33373d"
_SIZE = (canvas.PAGE_INCHES / 3, 1.75)
_LABELLED = 2


def figure(subject: Subject, diagnosis: Diagnosis) -> Iterator[Block]:
    points, design = diagnosis.points, subject.design
    if not points:
        return
    table = np.array([(p.fitted, p.residual, p.normal_score, p.leverage, p.cook) for p in points], float)
    fitted, residual, score, leverage, cook = table.T
    rows = [point.row for point in points]
    panels = [
        _residuals(subject, fitted, residual),
        _quantiles(score, residual),
        _influence(leverage, residual, cook, rows),
    ]
    outcomes = dict.fromkeys(found.outcome for found in diagnosis.calibration)
    panels += [_calibration([b for b in diagnosis.calibration if b.outcome == name]) for name in outcomes]
    caption = (
        f"{_kind_of_residuals(design)} of {diagnosis.source}. If the model is right they "
        "are standard normal: a level band against the fitted values, and on the Q-Q plot's line."
    )
    if np.isfinite(cook).any():
        caption += " Numbers mark the used rows with the greatest Cook's distance."
    if outcomes:
        caption += f" Calibration sets each bin's observed share, with its {subject.percent} interval, "
        caption += "against the predicted probability."
    if len(outcomes) < len(design.response.classes):
        caption += f" Only the first {len(outcomes)} classes are drawn."
    if len(points) < design.n:
        caption += f" {len(points):,} of the {design.n:,.0f} observations are drawn, the most extreme among them."
    yield Figure(line(caption), tuple(panels), 3)


def _kind_of_residuals(design: Design) -> str:
    if not design.outline.has("normal errors"):
        return "Randomised quantile residuals" if design.discrete else "Quantile residuals"
    if design.ar:
        return "Standardised innovations"
    return "Standardised residuals, given the group effects," if design.groupings else "Standardised residuals"


def framed(x: Sequence[float] | Floats, y: Sequence[float] | Floats, across: str) -> Axes:
    """Axes that hold these values."""
    return canvas.framed(_SIZE, canvas.padded_range(list(x), 0.07), canvas.padded_range(list(y), 0.07), across)


def _dots(axes: Axes, x: Floats, y: Floats) -> None:
    axes.plot(x, y, "o", ms=2.6 if len(x) < 150 else 2, mew=0, color=INK, alpha=0.65)


def _guide(axes: Axes, x: Sequence[float], y: Sequence[float]) -> None:
    axes.plot(x, y, color=canvas.GREY, linewidth=0.7, dashes=(3, 2))


def _residuals(subject: Subject, fitted: Floats, residual: Floats) -> Panel:
    classes = subject.design.response.classes
    # Fitted values that differ only by rounding would give a scale of noise.
    span = fitted if np.ptp(fitted) > 1e-14 * np.abs(fitted).max() else fitted[:1]
    axes = framed(span, [*residual, -2, 2], f"P({classes[0]})" if classes else "fitted value")
    _guide(axes, axes.get_xlim(), (0, 0))
    _dots(axes, fitted, residual)
    return Panel(line("Residuals"), canvas.to_svg(axes), "Residuals against fitted values")


def _quantiles(score: Floats, residual: Floats) -> Panel:
    axes = framed(score, [*residual, -2, 2], "normal quantile")
    _guide(axes, axes.get_xlim(), axes.get_xlim())
    _dots(axes, score, residual)
    return Panel(line("Q-Q"), canvas.to_svg(axes), "Sorted residuals against normal quantiles")


def _influence(leverage: Floats, residual: Floats, cook: Floats, rows: list[int]) -> Panel:
    axes = framed([0.0, *leverage], [*residual, -2, 2], "leverage")
    _guide(axes, axes.get_xlim(), (0, 0))
    _dots(axes, leverage, residual)
    places = {rows[at]: at for at in np.argsort(-cook, kind="stable") if np.isfinite(cook[at])}
    for row, at in list(places.items())[:_LABELLED]:
        shift, side = (-3, "right") if leverage[at] > leverage.max() / 2 else (3, "left")
        point = leverage[at], residual[at]
        axes.annotate(str(row), point, (shift, 0), textcoords="offset points", ha=side, va="center", color="#d55e00")
    return Panel(line("Influence"), canvas.to_svg(axes), "Residuals against leverage")


def _calibration(bins: list[CalibrationBin]) -> Panel:
    predicted, observed, lower, upper = np.array([(b.predicted, b.observed, b.lower, b.upper) for b in bins]).T
    ends = [0.0, max(predicted.max(), upper.max())]
    axes = framed(ends, ends, "predicted probability")
    _guide(axes, ends, ends)
    axes.vlines(predicted, lower, upper, color=canvas.GREY, linewidth=0.8)
    axes.plot(predicted, observed, "o", ms=3.5, mew=0, color=INK)
    title = f"Calibration: {bins[0].outcome}" if bins[0].outcome else "Calibration"
    return Panel(line(title), canvas.to_svg(axes), "Observed shares against predicted probabilities")
