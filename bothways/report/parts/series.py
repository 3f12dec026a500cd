"""A response in time: the series with its forecasts, and the autocorrelation left in the residuals."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from bothways.design.profile import Series
from bothways.formula.dates import date_label
from bothways.report import canvas
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Heading, Panel, line
from bothways.results import Fit


def blocks(subject: Subject) -> Iterator[Block]:
    design, series = subject.design, subject.design.profile.series
    fits = [fit for fit in subject.fits if fit.autocorrelation]
    if series is None or not fits:
        return
    yield Heading("Time series")
    forecasts = f", with each fit's forecast and {subject.percent} band for a new observation" * bool(
        series.predict_times
    )
    latest = f" The last {len(series.points)} rows are drawn." * (len(series.points) < design.rows)
    kind = "innovations" if design.ar else "residuals"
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
    yield Figure(
        line(f"The series{forecasts}, and the autocorrelation of the {kind}. {reading}{latest}"),
        (_series(subject, series, fits), _autocorrelation(subject, fits)),
        2,
        subject.legend(fits),
    )


def _series(subject: Subject, series: Series, fits: list[Fit]) -> Panel:
    times, y = np.array(series.points).T
    order = np.argsort(series.predict_times)
    ahead = np.array(series.predict_times)[order]
    bands = [
        np.array([(p.lower, p.estimate, p.upper) for p in fit.predictions if p.kind == "new"], float)
        .reshape(-1, 3)[order]
        .T
        for fit in fits
    ]
    values = np.r_[y, np.ravel(bands)]
    limits, span = (
        canvas.padded_range(values[np.isfinite(values)].tolist()),
        canvas.padded_range([*times, *ahead], 0.02),
    )
    marks, width = canvas.ticks(limits), canvas.PAGE_INCHES / 2
    left = max(map(canvas.text_inches, marks[1]), default=0) + 0.12
    axes = canvas.new_axes(width, 2.0, left, 0.38)
    axes.plot(times, y, color="#555a62", linewidth=0.8)
    for fit, (lower, estimate, upper) in zip(fits, bands, strict=True):
        colour = subject.colours[fit.label]
        axes.fill_between(ahead, lower, upper, color=colour, alpha=0.35 / len(fits), linewidth=2 * (len(ahead) == 1))
        axes.plot(ahead, estimate, color=colour, linewidth=1, marker="o" * (len(ahead) == 1), ms=3)
    canvas.y_scale(axes, limits, marks)
    canvas.x_scale(
        axes,
        span,
        canvas.ticks(span, width - left - canvas.MARGIN, date_label if series.is_date else None),
        canvas.shortened(series.column, 24),
    )
    label = subject.design.response.label
    return Panel(line(label), canvas.to_svg(axes), f"{label} over time")


def _autocorrelation(subject: Subject, fits: list[Fit]) -> Panel:
    values = np.array([fit.autocorrelation for fit in fits])
    lags, band = np.arange(values.shape[1]) + 1, ndtri((1 + subject.level) / 2) / np.sqrt(subject.design.rows)
    limits, span = canvas.padded_range([values.min(), values.max(), -band, band], 0.1), (0.3, len(lags) + 0.7)
    axes = canvas.new_axes(canvas.PAGE_INCHES / 2, 2.0, 0.5, 0.38)
    axes.axhspan(-band, band, color=canvas.GREY, alpha=0.15, linewidth=0)
    for index, (fit, own) in enumerate(zip(fits, values, strict=True)):
        shift = 0.6 * (index - (len(fits) - 1) / 2) / len(fits)
        axes.vlines(lags + shift, 0, own, color=subject.colours[fit.label], linewidth=min(3 / len(fits), 1.5))
    canvas.y_scale(axes, limits, canvas.ticks(limits))
    shown = lags[:: len(lags) // 8 + 1].tolist()
    canvas.x_scale(axes, span, (shown, [*map(str, shown)]), "lag")
    return Panel(line("Autocorrelation"), canvas.to_svg(axes), "Autocorrelation of the residuals")
