"""A response in time: the series with its forecasts, and the autocorrelation left in the residuals."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from bothways.design.profile import Series
from bothways.report import canvas
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Heading, Panel, line
from bothways.results import Fit

_SIZE = (canvas.PAGE_INCHES / 2, 2.0)


def blocks(subject: Subject) -> Iterator[Block]:
    design, series = subject.design, subject.design.profile.series
    fits = [fit for fit in subject.fits if fit.autocorrelation]
    if series is None or not fits:
        return
    yield Heading("Time series")
    reading = (
        f"If the model has taken up the dependence, about {subject.percent} of the bars stay within the shaded band."
    )
    if not series.points:
        caption = (
            f"The autocorrelation of the residuals within each {subject.analysis.series_by}. {reading} "
            "Fitting a level for each short series pulls the bars below zero."
        )
        yield Figure(line(caption), (_autocorrelation(subject, fits),), 2, subject.legend(fits))
        return
    caption = "The series"
    if series.predict_times:
        caption += f", with each fit's forecast and {subject.percent} band for a new observation"
    caption += f", and the autocorrelation of the {'innovations' if design.ar else 'residuals'}. {reading}"
    if len(series.points) < design.rows:
        caption += f" The last {len(series.points)} rows are drawn."
    panels = _series(subject, series, fits), _autocorrelation(subject, fits)
    yield Figure(line(caption), panels, 2, subject.legend(fits))


def _series(subject: Subject, series: Series, fits: list[Fit]) -> Panel:
    times, y = np.array(series.points).T
    order = np.argsort(series.predict_times)
    ahead = np.array(series.predict_times)[order]
    forecasts = [[(p.lower, p.estimate, p.upper) for p in fit.predictions if p.kind == "new"] for fit in fits]
    bands = [np.array(own, float).reshape(-1, 3)[order].T for own in forecasts]
    values = np.r_[y, np.ravel(bands)]
    limits = canvas.padded_range(values[np.isfinite(values)].tolist())
    span = canvas.padded_range([*times, *ahead], 0.02)
    axes = canvas.framed(_SIZE, span, limits, series.column, is_date=series.is_date)
    lone = len(ahead) == 1  # a single forecast would make no line and no band
    axes.plot(times, y, color="#555a62", linewidth=0.8)
    for fit, (lower, estimate, upper) in zip(fits, bands, strict=True):
        colour = subject.colours[fit.label]
        axes.fill_between(ahead, lower, upper, color=colour, alpha=0.35 / len(fits), linewidth=2 if lone else 0)
        axes.plot(ahead, estimate, color=colour, linewidth=1, marker="o" if lone else "", ms=3)
    label = subject.design.response.label
    return Panel(line(label), canvas.to_svg(axes), f"{label} over time")


def _autocorrelation(subject: Subject, fits: list[Fit]) -> Panel:
    values = np.array([fit.autocorrelation for fit in fits])
    lags, band = np.arange(values.shape[1]) + 1, ndtri((1 + subject.level) / 2) / np.sqrt(subject.design.rows)
    limits, span = canvas.padded_range([values.min(), values.max(), -band, band], 0.1), (0.3, len(lags) + 0.7)
    shown = lags[:: len(lags) // 8 + 1].tolist()
    axes = canvas.framed(_SIZE, span, limits, "lag", marks=(shown, [*map(str, shown)]))
    axes.axhspan(-band, band, color=canvas.GREY, alpha=0.15, linewidth=0)
    for index, (fit, own) in enumerate(zip(fits, values, strict=True)):
        shift = 0.6 * (index - (len(fits) - 1) / 2) / len(fits)
        axes.vlines(lags + shift, 0, own, color=subject.colours[fit.label], linewidth=min(3 / len(fits), 1.5))
    return Panel(line("Autocorrelation"), canvas.to_svg(axes), "Autocorrelation of the residuals")
