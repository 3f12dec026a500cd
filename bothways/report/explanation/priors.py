"""Each prior drawn against its posterior."""

from collections.abc import Iterator

import numpy as np

from bothways.report import canvas
from bothways.report.explanation.common import largest
from bothways.report.explanation.sensitivity import rows
from bothways.report.parts.densities import smoothed_density
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Panel, line
from bothways.results import Fit
from bothways.results.explanation import Sensitivity

_MOST_PANELS = 6
_MOST_REACH = 6  # widths of the posterior


def blocks(subject: Subject) -> Iterator[Block]:
    by_index: dict[int, list[tuple[Fit, Sensitivity]]] = {}
    for fit, row in rows(subject):
        by_index.setdefault(row.index, []).append((fit, row))
    if not by_index:
        return
    most = _MOST_PANELS if any(row.sensitive or row.conflict for _, row in rows(subject)) else _MOST_PANELS // 2
    shown, cut = largest(list(by_index.values()), lambda found: max(row.size for _, row in found), most)
    columns = 2 if len(shown) in (1, 2, 4) else 3
    caption = f"Prior (dashed) against posterior (solid). A prior that lies low and level has little say.{cut}"
    legend = subject.legend({fit.label: fit for fit, _ in rows(subject)}.values())
    yield Figure(line(caption), tuple(_panel(subject, found, columns) for found in shown), columns, legend)


def _panel(subject: Subject, found: list[tuple[Fit, Sensitivity]], columns: int) -> Panel:
    width, label = canvas.PAGE_INCHES / columns, found[0][0].estimates[found[0][1].index].label
    axes = canvas.new_axes(width, 1.15)
    posteriors = [smoothed_density(fit.draws[row.index].ravel()) for fit, row in found]
    priors = [(fit.prior.means[row.index], row.prior_sd) for fit, row in found if fit.prior]
    low, high = min(x[0] for x, _ in posteriors), max(x[-1] for x, _ in posteriors)
    # As much of the priors as leaves the posteriors visible.
    reach = (_MOST_REACH - 1) / 2 * (high - low)
    ends = np.clip([mean + side * 2.5 * sd for mean, sd in priors for side in (-1, 1)], low - reach, high + reach)
    limits = canvas.padded_range([low, high, *ends], 0.01)
    grid = np.linspace(*limits, 120)
    for (fit, _), (x, density), (mean, sd) in zip(found, posteriors, priors, strict=True):
        colour = subject.colours[fit.label]
        axes.plot(x, density, color=colour)
        prior = np.exp(-(((grid - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
        axes.plot(grid, prior, color=colour, dashes=(3, 1.5), linewidth=1)
    top = max(density.max() for _, density in posteriors)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - 0.32))
    axes.set_ylim(-0.03 * top, 1.1 * top)
    axes.spines["left"].set_visible(False)
    return Panel(line(label), canvas.to_svg(axes), f"Prior and posterior densities of {label}")
