"""Posterior densities over the frequentist interval."""

from collections.abc import Iterator

import numpy as np

from bothways.arrays import Floats
from bothways.report import canvas
from bothways.report.subject import Key, Subject, quantity
from bothways.report.view import Block, Figure, Heading, Panel, line
from bothways.results import Estimate, Fit

_MOST_PANELS = 81
_BINS = 160
_DASHES = ("-", (0, (4, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2)))


def blocks(subject: Subject) -> Iterator[Block]:
    posteriors = [fit for fit in subject.fits if fit.draws is not None]
    reference = [fit for fit in subject.fits if fit.interval == "confidence"][:1]
    keys, cut = subject.plotted(subject.parameters, _MOST_PANELS)
    draws = {fit.label: dict(zip((e.key for e in fit.estimates), fit.draws, strict=False)) for fit in posteriors}
    keys = [key for key in keys if any(key in found for found in draws.values())]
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
    samples = ({label: found[key] for label, found in draws.items() if key in found} for key in keys)
    yield Figure(
        line(f"Posterior densities, smoothed from the draws{behind}.{cut}"),
        tuple(_panel(subject, key, found, reference, columns) for key, found in zip(keys, samples, strict=True)),
        columns,
        legend=subject.legend(reference + posteriors),
    )


def _panel(subject: Subject, key: Key, draws: dict[str, Floats], reference: list[Fit], columns: int) -> Panel:
    width = canvas.PAGE_INCHES / columns
    axes = canvas.new_axes(width, 1.3)
    ends, top = list[float](), 0.0
    for index, (label, sample) in enumerate(draws.items()):
        x, density = smoothed_density(sample.ravel())
        axes.plot(x, density, color=subject.colours[label], linestyle=_DASHES[index % len(_DASHES)])
        ends, top = [*ends, x[0], x[-1]], max(top, density.max())
    for fit in reference:
        found = subject.estimates[key].get(fit.label)
        if found and found.lower is not None and found.upper is not None and found.estimate is not None:
            axes.axvspan(found.lower, found.upper, color=subject.colours[fit.label], alpha=0.09, linewidth=0)
            axes.axvline(found.estimate, color=subject.colours[fit.label], linewidth=0.7)
            ends += [found.lower, found.upper]
    limits = canvas.padded_range(ends, 0.01)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - 0.32))
    axes.set_ylim(0, 1.06 * top)
    axes.spines["left"].set_visible(False)
    return Panel(line(quantity(key)), canvas.to_svg(axes), f"Posterior densities of {quantity(key)}")


def smoothed_density(sample: Floats) -> tuple[Floats, Floats]:
    """A histogram smoothed by a normal kernel, over the bulk of the draws."""
    least, first, median, third, most = np.quantile(sample, [0.001, 0.25, 0.5, 0.75, 0.999])
    spread = (third - first) / 1.349 or abs(median) * 1e-15 or 1.0
    standard = (sample - median) / spread
    low, high = np.clip([(least - median) / spread - 0.3, (most - median) / spread + 0.3], -12, 12)
    counts, edges = np.histogram(standard, _BINS, (low, high))
    centres, bandwidth = (edges[:-1] + edges[1:]) / 2, 1.2 * len(sample) ** -0.2
    kernel = np.exp(-0.5 * ((centres[::2, None] - centres) / bandwidth) ** 2) / (bandwidth * np.sqrt(2 * np.pi))
    return median + spread * centres[::2], (kernel * counts).sum(axis=1) / (len(sample) * spread)
