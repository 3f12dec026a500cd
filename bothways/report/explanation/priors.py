"""Each prior against its posterior and against the data, and how sceptical one must be to undo a finding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bothways.arrays import Floats
from bothways.errors import listing
from bothways.model.priors import marginals
from bothways.report import canvas, digits
from bothways.report.explanation.common import explained, largest, rough
from bothways.report.explanation.sensitivity import REFITTED, rows
from bothways.report.subject import Subject
from bothways.report.tables import Columns, by_fit, headings, numeric, table
from bothways.report.view import Block, Cell, Figure, Panel, Paragraph, Row, line
from bothways.results import Fit
from bothways.results.explanation import PredictiveCheck, Sensitivity, Tipping

_MOST_PANELS = 6
_MOST_REACH = 5  # widths of the posterior
_CELLS = 80
_SDS = 3  # to each side of a normal curve
_SURPRISING = 0.01  # for all of a fit's summaries together
_MOST_ROWS = 24
_MOST_FITS = 6


class _Normal(NamedTuple):
    mean: float
    sd: float

    def curve(self, limits: canvas.Range) -> tuple[Floats, Floats]:
        """Its highest point within the limits is 1. The grid is finer around the peak, however narrow that is."""
        peak = np.clip(self.mean + self.sd * np.linspace(-4, 4, 41), *limits)
        grid = np.union1d(np.linspace(*limits, 40), peak)
        logs = -(((grid - self.mean) / self.sd) ** 2) / 2
        return grid, np.exp(logs - logs.max())


class _Mixture(NamedTuple):
    """Of normals, whose variances are `sd` squared times the `variances`."""

    mean: float
    sd: float
    variances: Floats
    weights: Floats

    def curve(self, limits: canvas.Range) -> tuple[Floats, Floats]:
        """Averages over narrow cells, as the horseshoe's density is infinite at zero."""
        width = (limits[1] - limits[0]) / _CELLS
        first = np.floor((limits[0] - self.mean) / width)
        offsets = (first + np.arange(_CELLS + 2)) * width
        beyond = [
            ndtr(-(np.abs(offsets) + side * width / 2)[:, None] / (self.sd * self.variances**0.5)) for side in (-1, 1)
        ]
        masses = (beyond[0] - beyond[1]) @ self.weights
        return np.clip(self.mean + offsets, *limits), masses / (masses.max() or 1.0)


def _prior(subject: Subject, fit: Fit, row: Sensitivity) -> _Normal | _Mixture | None:
    assert fit.prior is not None
    sigma = subject.estimates.get(("auxiliary", "", "sigma"), {}).get(fit.label)  # `fit.sigma` would search every row
    parts = marginals.variances(subject.design, fit.prior, row.index, sigma.estimate if sigma else None)
    if parts is None:
        return None
    normal = _Normal(fit.prior.means[row.index], row.prior_sd)
    return normal if len(parts[0]) == 1 else _Mixture(*normal, *parts)


def densities(subject: Subject) -> Iterator[Block]:
    by_index: dict[int, list[tuple[Fit, Sensitivity]]] = {}
    for fit, row in rows(subject):
        if _prior(subject, fit, row):
            by_index.setdefault(row.index, []).append((fit, row))
    if not by_index:
        return
    most = _MOST_PANELS if any(row.sensitive or row.conflict for _, row in rows(subject)) else _MOST_PANELS // 2
    shown, cut = largest(list(by_index.values()), lambda found: max(row.size for _, row in found), most)
    columns = canvas.columns_for(len(shown))
    source = _likelihood_source(subject)
    panels = tuple(_density_panel(subject, found, source, columns) for found in shown)
    caption = "Prior (dashed) and posterior (solid)"
    if source and any(_likelihood(subject, source, found) for found in shown):
        caption += f", over the likelihood (shaded), as the normal curve with the estimate and error of {source.label}"
    caption += ". Each curve is scaled to the same height within its panel. A prior that is level there has little say."
    legend = subject.legend({fit.label: fit for fit, _ in rows(subject)}.values())
    yield Figure(line(caption + cut), panels, columns, legend, name="prior-and-posterior")


def _likelihood_source(subject: Subject) -> Fit | None:
    """A fit whose errors come from the likelihood alone. Robust errors and penalties do not."""
    fits = [fit for fit in subject.fits if fit.status == "ok"]
    for fit in fits:
        is_classical = subject.analysis.fits[fit.label].se in (None, "classical")
        if subject.analysis.method(fit.label).role == "reference" and is_classical:
            return fit
    return next((fit for fit in fits if fit.prior and fit.prior.kind == "flat"), None)


def _likelihood(subject: Subject, source: Fit | None, found: list[tuple[Fit, Sensitivity]]) -> _Normal | None:
    fit, row = found[0]
    own = subject.estimates[fit.estimates[row.index].key].get(source.label) if source else None
    if own is None or own.estimate is None or not own.sd:
        return None
    return _Normal(own.estimate, own.sd)


def _density_panel(subject: Subject, found: list[tuple[Fit, Sensitivity]], source: Fit | None, columns: int) -> Panel:
    width, label = canvas.PAGE_INCHES / columns, found[0][0].estimates[found[0][1].index].label
    axes = canvas.new_axes(width, 1.15)
    posteriors = [subject.density(fit, row.index) for fit, row in found]
    priors = [prior for fit, row in found if (prior := _prior(subject, fit, row))]
    likelihood = _likelihood(subject, source, found)
    low, high = min(x[0] for x, _ in posteriors), max(x[-1] for x, _ in posteriors)
    # As much of the other curves as leaves the posteriors their shape.
    reach = (_MOST_REACH - 1) / 2 * (high - low)
    others = [*priors, likelihood] if likelihood else priors
    narrow = [curve for curve in others if curve.sd < reach]  # a wider one is level
    ends = [curve.mean + side * _SDS * curve.sd for curve in narrow for side in (-1, 1)]
    limits = canvas.padded_range([low, high, *np.clip(ends, low - reach, high + reach)])
    if likelihood:
        x, heights = likelihood.curve(limits)
        axes.fill_between(x, np.zeros(len(x)), heights, color=canvas.GREY, alpha=0.35)
    for (fit, _), (x, density), prior in zip(found, posteriors, priors, strict=True):
        colour = subject.colours[fit.label]
        axes.plot(x, density / density.max(), color=colour)
        axes.plot(*prior.curve(limits), color=colour, dashes=(3, 1.5), linewidth=1)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - 0.32))
    axes.y_limits = -0.03, 1.08
    axes.has_y_axis = False
    return Panel(line(label), axes.svg(), f"Prior and posterior densities of {label}")


def predictive_check(subject: Subject) -> Iterator[Block]:
    found = [(fit, explanation.predictive) for fit, explanation in explained(subject) if explanation.predictive]
    is_dependent = subject.design.groupings or subject.design.outline.correlated
    if is_dependent and any(e.sensitivities for _, e in explained(subject)):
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
    yield table(line(caption), header, groups, wrapping=(0, 1), name="prior-predictive")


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
