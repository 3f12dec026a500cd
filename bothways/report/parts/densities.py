"""Posterior densities over the frequentist interval."""

from collections.abc import Iterator

from bothways.arrays import Floats
from bothways.report import canvas
from bothways.report.subject import Key, Subject, quantity
from bothways.report.view import Block, Figure, Heading, Panel, line
from bothways.results import Estimate, Fit

_MOST_PANELS = 81
_DASHES = ((), (4, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2))


def blocks(subject: Subject) -> Iterator[Block]:
    posteriors = [fit for fit in subject.fits if fit.label in subject.sketches]
    reference = [fit for fit in subject.fits if fit.interval == "confidence"][:1]
    keys, cut = subject.plotted(subject.parameters, _MOST_PANELS)
    indices = {
        fit.label: {e.key: index for index, e in enumerate(subject.sampled(fit)) if e.lower is not None}
        for fit in posteriors
    }
    keys = [key for key in keys if any(key in found for found in indices.values())]
    if not keys:
        return
    yield Heading("Posterior densities")
    behind = "".join(
        f", over the {subject.percent} confidence interval (shaded) and estimate (vertical line) of {fit.label}"
        for fit in reference
    )
    if any(subject.estimates[key].get(fit.label, Estimate(*key)).lower is None for fit in reference for key in keys):
        behind += ", where it has them"
    columns = 2 if len(keys) in (1, 2, 4) else 3
    panels = []
    for key in keys:
        fits = [fit for fit in posteriors if key in indices[fit.label]]
        curves = {fit.label: subject.density(fit, indices[fit.label][key]) for fit in fits}
        panels.append(_panel(subject, key, curves, reference, columns))
    yield Figure(
        line(f"Posterior densities, smoothed from the draws{behind}.{cut}"),
        tuple(panels),
        columns,
        legend=subject.legend(reference + posteriors),
    )


def _panel(
    subject: Subject, key: Key, curves: dict[str, tuple[Floats, Floats]], reference: list[Fit], columns: int
) -> Panel:
    width = canvas.PAGE_INCHES / columns
    axes = canvas.new_axes(width, 1.3)
    ends, top = list[float](), 0.0
    for index, (label, (x, density)) in enumerate(curves.items()):
        axes.plot(x, density, color=subject.colours[label], dashes=_DASHES[index % len(_DASHES)])
        ends, top = [*ends, x[0], x[-1]], max(top, density.max())
    axes.y_limits = 0, (top := 1.06 * top)
    for fit in reference:
        found = subject.estimates[key].get(fit.label)
        if found and found.lower is not None and found.upper is not None and found.estimate is not None:
            axes.fill_between(
                (found.lower, found.upper), (0, 0), (top, top), color=subject.colours[fit.label], alpha=0.09
            )
            axes.axvline(found.estimate, color=subject.colours[fit.label], linewidth=0.7)
            ends += [found.lower, found.upper]
    limits = canvas.padded_range(ends, 0.01)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - 0.32))
    axes.has_y_axis = False
    return Panel(line(quantity(key)), axes.svg(), f"Posterior densities of {quantity(key)}")
