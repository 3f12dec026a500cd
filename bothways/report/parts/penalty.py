"""The path of a penalised fit, and its validation curve."""

from collections.abc import Iterator

import numpy as np

from bothways.errors import listing
from bothways.report import canvas, digits
from bothways.report.axes import Axes
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Heading, Panel, line
from bothways.results import Fit, PenaltyPath

_LABELLED = 4


def blocks(subject: Subject) -> Iterator[Block]:
    paths = [(fit, fit.path) for fit in subject.fits if fit.path is not None]
    if not paths:
        return
    yield Heading("Choice of penalty")
    panels = [panel for fit, path in paths for panel in (_path(subject, fit, path), _validation(subject, fit, path))]
    used = listing(f"{digits.significant(fit.statistics['penalty'])} for {fit.label}" for fit, _ in paths)
    caption = "The largest slopes, on the scale on which they are penalised, as the penalty grows."
    caption += f" The dashed line is the penalty used: {used}."
    if any(path.errors for _, path in paths):
        caption += " The validation curve is the cross-validated mean squared error, within one standard error."
    yield Figure(line(caption), tuple(filter(None, panels)), 2)


def _axes(fit: Fit, path: PenaltyPath, values: list[float]) -> Axes:
    """Against the base-ten logarithm of the penalty."""
    limits, span = canvas.padded_range(values), canvas.padded_range(np.log10(path.penalties).tolist(), 0.02)
    powers = range(int(np.ceil(span[0])), int(span[1] // 1) + 1, int(np.ptp(span) // 4) + 1)
    marks = powers, [digits.power_of_ten(power) for power in powers]
    axes = canvas.framed((canvas.PAGE_INCHES / 2, 2.0), span, limits, "penalty", marks=marks)
    axes.axvline(np.log10(fit.statistics["penalty"] or 1.0), color=canvas.GREY, linewidth=0.7, dashes=(3, 2))
    return axes


def _path(subject: Subject, fit: Fit, path: PenaltyPath) -> Panel:
    values, x = np.array(list(path.slopes.values())), np.log10(path.penalties)
    axes, taken = _axes(fit, path, [values.min(), values.max() + 0.08 * np.ptp(values)]), list[float]()
    for own in values:
        axes.plot(x, own, color=subject.colours[fit.label], linewidth=0.8)
    for name, slopes in list(path.slopes.items())[:_LABELLED]:
        if all(abs(slopes[-1] - other) > 0.08 * np.ptp(values) for other in taken):
            axes.text(x[-1], slopes[-1], canvas.shortened(name, 16), va="bottom", size=7)
            taken.append(slopes[-1])
    return Panel(line(subject.tag(fit), " path"), axes.svg(), f"Coefficient path of {fit.label}")


def _validation(subject: Subject, fit: Fit, path: PenaltyPath) -> Panel | None:
    if not path.errors:
        return None
    errors, spread, x = np.array(path.errors), np.array(path.standard_errors), np.log10(path.penalties)
    axes = _axes(fit, path, [(errors - spread).min(), min((errors + spread).max(), 2 * (errors + spread)[0])])
    axes.fill_between(x, errors - spread, errors + spread, color=subject.colours[fit.label], alpha=0.2)
    axes.plot(x, errors, color=subject.colours[fit.label])
    return Panel(line(subject.tag(fit), " validation"), axes.svg(), f"Validation curve of {fit.label}")
