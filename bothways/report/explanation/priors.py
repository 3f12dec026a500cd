"""Each prior against its posterior and against the data, and how sceptical one must be to undo a finding."""

from collections.abc import Iterator

import numpy as np

from bothways.errors import listing
from bothways.report import canvas, digits
from bothways.report.explanation.common import explained, largest, rough
from bothways.report.explanation.sensitivity import REFITTED, rows
from bothways.report.subject import Subject
from bothways.report.tables import Columns, by_fit, headings, numeric, table
from bothways.report.view import Block, Cell, Figure, Panel, Paragraph, Row, line
from bothways.results import Fit
from bothways.results.explanation import PredictiveCheck, Sensitivity, Tipping

_MOST_PANELS = 6
_MOST_REACH = 6  # widths of the posterior
_SURPRISING = 0.01  # for all of a fit's summaries together
_MOST_ROWS = 24
_MOST_FITS = 6


def densities(subject: Subject) -> Iterator[Block]:
    by_index: dict[int, list[tuple[Fit, Sensitivity]]] = {}
    for fit, row in rows(subject):
        by_index.setdefault(row.index, []).append((fit, row))
    if not by_index:
        return
    most = _MOST_PANELS if any(row.sensitive or row.conflict for _, row in rows(subject)) else _MOST_PANELS // 2
    shown, cut = largest(list(by_index.values()), lambda found: max(row.size for _, row in found), most)
    columns = canvas.columns_for(len(shown))
    caption = f"Prior (dashed) against posterior (solid). A prior that lies low and level has little say.{cut}"
    legend = subject.legend({fit.label: fit for fit, _ in rows(subject)}.values())
    yield Figure(line(caption), tuple(_density_panel(subject, found, columns) for found in shown), columns, legend)


def _density_panel(subject: Subject, found: list[tuple[Fit, Sensitivity]], columns: int) -> Panel:
    width, label = canvas.PAGE_INCHES / columns, found[0][0].estimates[found[0][1].index].label
    axes = canvas.new_axes(width, 1.15)
    posteriors = [subject.density(fit, row.index) for fit, row in found]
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


def predictive_check(subject: Subject) -> Iterator[Block]:
    found = [(fit, explanation.predictive) for fit, explanation in explained(subject) if explanation.predictive]
    if (subject.design.groupings or subject.design.ar) and any(e.sensitivities for _, e in explained(subject)):
        yield Paragraph(line("Data are not simulated from the prior when the rows are dependent, as here."))
    if not found:
        return
    fixed, count = [fit.label for fit, check in found if check.sigma_fixed], found[0][1].observations
    caption = (
        "Prior predictive check: the response's summaries, and their central 95% over 1,000 data sets drawn from the "
        "prior. A weak prior has wide ranges, and often expects more variation than there is. A narrow range that "
        "misses the observed value shows a prior at odds with the data."
    )
    if fixed:
        caption += f" For {listing(fixed)}, σ is held at its posterior mean, as its prior is improper."
    if count < subject.design.n:
        caption += f" Both use {count} observations spread through the data."
    groups = [
        [_predictive_row(subject, fit, check, len(predictive.checks)) for check in predictive.checks]
        for fit, predictive in found
    ]
    header = headings("Fit", "Summary", "Observed", "From", "To", "p", "", text_columns=2)
    yield table(line(caption), header, groups, wrapping=(0, 1))


def _predictive_row(subject: Subject, fit: Fit, check: PredictiveCheck, summaries: int) -> Row:
    _, lower, upper = digits.interval(None, check.lower, check.upper)
    observed = rough(check.observed)
    p = digits.p_value(check.p_value, _SURPRISING / summaries)
    reading = ""
    if check.surprising:
        reading = f"the prior expects {'more' if check.observed < check.lower else 'less'}"
    return subject.cell(fit), Cell(check.statistic), *map(numeric, (observed, lower, upper, p)), Cell(reading)


def tipping_points(subject: Subject) -> Iterator[Block]:
    found = [(fit, {point.index: point for point in e.tipping}) for fit, e in explained(subject) if e.tipping]
    found, further_fits = found[:_MOST_FITS], found[_MOST_FITS:]
    reached = sorted({index for _, points in found for index, point in points.items() if point.sd})
    indices = reached[:_MOST_ROWS]
    if not indices:
        if found:
            yield Paragraph(line("There are no tipping points: they lie beyond the draws, and no refit reached them."))
        return
    shown = [points[index] for _, points in found for index in indices if index in points]
    others = len({index for _, points in found for index in points}) - len(reached)
    caption = (
        f"Tipping points. Multiply the fit's prior by a normal one for the coefficient, centred on zero: its "
        f"{subject.percent} interval covers zero once the SD is below this value. The smaller the SD beside the "
        "estimate, the more firmly a sceptic must already believe in no effect."
    )
    if any(point.route == "refitted" for point in shown):
        caption += REFITTED
    if len(shown) < len(indices) * len(found):
        caption += " An empty cell's interval covers zero already."
    if any(not point.sd for point in shown):
        caption += " A dash marks a point that the draws and refits did not reach."
    if others:
        caption += f" For {others:,} more whose intervals exclude zero, none was found within the limits on work."
    if len(reached) > len(indices):
        caption += f" Only the first {_MOST_ROWS} terms are shown."
    if further_fits:
        caption += f" Only the first {_MOST_FITS} fits are shown."
    columns = [
        Columns(subject.cell(fit), [(numeric(_tipping_text(points.get(index))),) for index in indices])
        for fit, points in found
    ]
    yield from by_fit(caption, "tipping points", [found[0][0].estimates[index].label for index in indices], columns)


def _tipping_text(point: Tipping | None) -> str:
    if point is None:
        return ""
    if point.sd is None:
        return digits.ABSENT
    if point.mcse > point.sd / 3:
        return "borderline"
    return rough(point.sd)
