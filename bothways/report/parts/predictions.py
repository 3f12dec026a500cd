"""What the model predicts: at the user's rows, along the fitted curve, and ahead in time."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from bothways.arrays import Floats
from bothways.design.profile import Curve, Series
from bothways.errors import listing
from bothways.report import canvas, digits, population
from bothways.report.answer import words
from bothways.report.axes import Axes
from bothways.report.subject import Subject
from bothways.report.survival import curves
from bothways.report.tables import numeric, table
from bothways.report.view import Block, Cell, Figure, Heading, Panel, Row, line
from bothways.results import Fit, Prediction

_MOST_GROUPS = 30
_MOST_MAIN_ROWS = 10
_HEIGHT = 1.9
_MOST_CLASSES = 12
_SERIES_SIZE = (canvas.PAGE_INCHES / 2, 2.0)


def blocks(subject: Subject) -> Iterator[Block]:
    """As many as the main part has room for."""
    cases = _cases(subject)
    if subject.design.profile.follow_up:
        yield from curves.predictions(subject, in_appendix=False)
    elif cases:
        yield _table(subject, _main_cases(subject), subject.fits[:_MOST_MAIN_ROWS], "predictions")


def in_full(subject: Subject) -> Iterator[Block]:
    cases = _cases(subject)
    if subject.design.profile.follow_up:
        yield from curves.predictions(subject, in_appendix=True)
    elif cases and (len(cases) > len(_main_cases(subject)) or len(subject.fits) > _MOST_MAIN_ROWS):
        yield Heading("Predictions")
        yield _table(subject, cases[:_MOST_GROUPS], subject.fits, "further-predictions")


def _cases(subject: Subject) -> list[tuple[int, str]]:
    design = subject.design
    rows = range(1, len(design.profile.predict_rows) + 1)
    return [(row, outcome) for row in rows for outcome in design.response.classes or ("",)]


def _main_cases(subject: Subject) -> list[tuple[int, str]]:
    """A row keeps all its classes, as their probabilities are read together."""
    classes = len(subject.design.response.classes) or 1
    room = max(_MOST_MAIN_ROWS // len(subject.fits), 1)
    if classes <= _MOST_CLASSES:
        room = max(room // classes, 1) * classes
    return _cases(subject)[:room]


def _table(subject: Subject, cases: list[tuple[int, str]], fits: Sequence[Fit], name: str) -> Block:
    design = subject.design
    found = [{(p.row, p.outcome, p.kind): p for p in fit.predictions} for fit in fits]
    # A new observation of an event is 0 or 1, so its interval says nothing.
    columns = (
        ("Estimate", "Lower", "Upper") if design.is_probability else ("Estimate", "Lower", "Upper", "Lower", "Upper")
    )
    names = [Cell(words.fit_heading(subject, fit), colour=subject.colours[fit.label]) for fit in fits]
    groups = []
    for row, outcome in cases:
        pairs = [(own[row, outcome, "mean"], own[row, outcome, "new"]) for own in found]
        widths = [mean.upper - mean.lower for mean, _ in pairs if mean.upper is not None and mean.lower is not None]
        place = digits.place_of(min(widths, default=0) / 4)
        rows = [(fit, *_cells(subject, *pair, place)[: len(columns)]) for fit, pair in zip(names, pairs, strict=True)]
        values = design.profile.predict_rows[row - 1].items()
        settings = (f"{subject.label(column)} {words.value(subject, column, text)}" for column, text in values)
        where = listing(settings, most=6) or f"Row {row}"
        groups.append([(Cell(f"{where}: {outcome}" if outcome else where, rows=len(rows)), *rows[0]), *rows[1:]])
    unit = f" ({subject.wording.response_unit})" if subject.wording.response_unit else ""
    caption = f"Predictions of {words.response(subject)}{unit}, with {subject.percent} intervals."
    if design.groupings:
        caption += " For a group not in the data the mean is that group's; without a group it is the population's."
    if design.has_two_means:
        caption += " That is an average over the groups; predictions.csv also has a typical group's, with no effects."
        caption += population.medians(subject)
    if design.groupings and not design.is_probability:
        caption += " A new observation comes from a new group, unless the row names a known one."
    if len(groups) < sum(kind == "mean" for _, _, kind in found[0]) or len(fits) < len(subject.fits):
        caption += " predictions.csv has all rows."
    spans = [Cell("Probability", "center", columns=3)]
    if not design.is_probability:
        spans = [Cell("Mean", "center", columns=3), Cell("New observation", "center", columns=2)]
    header = ((Cell(), Cell(), *spans), (Cell("At"), Cell("Fit"), *map(numeric, columns)))
    return table(line(caption), header, groups, wrapping=(0, 1), name=name)


def _cells(subject: Subject, mean: Prediction, new: Prediction, place: int | None) -> Row:
    expected = digits.interval(mean.estimate, mean.lower, mean.upper, place, (mean.mcse_lower, mean.mcse_upper))
    if subject.design.discrete:  # whole counts, which need no rounding
        lower, upper = digits.number(new.lower, 0), digits.number(new.upper, 0)
    else:
        _, lower, upper = digits.interval(None, new.lower, new.upper, place, (new.mcse_lower, new.mcse_upper))
    return tuple(map(numeric, (*expected, lower, upper)))


def fitted_curve(subject: Subject) -> Iterator[Block]:
    for figure in curve_figure(subject):
        yield from (Heading("Fitted curve"), figure)


def curve_figure(subject: Subject) -> Iterator[Figure]:
    """The fits overlaid, in one panel or in one for each class."""
    design, curve = subject.design, subject.design.profile.curve
    fits = [fit for fit in subject.fits if any(point.estimate is not None for point in fit.curve)]
    if curve is None or not fits:
        return
    outcomes = design.response.classes[:_MOST_CLASSES] or ("",)
    columns = 1 if len(outcomes) == 1 else canvas.columns_for(len(outcomes))
    limits = (-0.04, 1.04) if subject.design.is_probability else _response_range(curve, fits)
    width = canvas.PAGE_INCHES / columns
    panels = tuple(_curve_panel(subject, curve, outcome, fits, width, limits) for outcome in outcomes)
    yield Figure(line(_curve_caption(subject, curve)), panels, columns, words.legend(subject, fits), name="curve")


def _curve_caption(subject: Subject, curve: Curve) -> str:
    band = "bars" if curve.levels else "bands"
    along = words.label(subject, curve.column)
    text = f"The data and the fitted mean against {along}, with {subject.percent} {band} for the mean (inner) "
    text += "and for a new observation (outer)."
    if all(fit.bootstrap for fit in subject.fits):  # which predict no new observation
        text = f"The data and the fitted mean against {along}, with {subject.percent} {band}."
    if subject.design.is_probability:
        text = f"The data and the fitted probability against {along}, with {subject.percent} {band}."
    if subject.design.has_two_means and subject.design.is_probability:
        text += f" It is {population.averaged(subject)}."
    elif subject.design.groupings:
        text += " It is the population's mean, and a new observation comes from a new group."
    if curve.held:
        held = (f"{words.label(subject, name)} at {words.value(subject, name, value)}" for name, value in curve.held)
        text += f" The curve holds {listing(held, most=8)}; the points keep their own values."
    if subject.design.weighting == "sampling":
        text += " The curve is weighted, and the points do not show their weights."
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


def _curve_panel(
    subject: Subject, curve: Curve, outcome: str, fits: list[Fit], width: float, limits: canvas.Range
) -> Panel:
    wording = subject.wording
    response = "Probability" if subject.design.is_probability else wording.with_unit(subject.design.response.label)
    span, marks = canvas.along(curve.grid, curve.levels)
    axes = canvas.framed(
        (width, min(0.72 * width, _HEIGHT)),
        span,
        limits,
        wording.with_unit(curve.column),
        response,
        marks,
        curve.is_date,
    )
    x, y = np.array(curve.points).reshape(-1, 2).T
    if curve.levels:
        x = x + 0.3 * (np.arange(len(x)) * 0.618 % 1 - 0.5)  # spreads ties apart, without randomness
    y = y == subject.design.response.classes.index(outcome) if outcome else y
    axes.scatter(x, y, size=2.4, edge=0, color="#555a62", alpha=0.6 if len(x) < 200 else 0.35, zorder=1.5)
    for index, fit in enumerate(fits):
        shift = 0.6 * (index - (len(fits) - 1) / 2) / len(fits)
        _draw_fit(axes, subject, curve, fit, outcome, shift, overlaid=1 if curve.levels else len(fits))
    return Panel(line(outcome), axes.svg(), f"{response}, as fitted against {subject.label(curve.column)}")


def _draw_fit(axes: Axes, subject: Subject, curve: Curve, fit: Fit, outcome: str, shift: float, overlaid: int) -> None:
    """Bands that coincide add up to the same shade, however many they are."""
    colour, grid = subject.colours[fit.label], np.array(curve.grid)
    opacities = {"mean": 0.28} if subject.design.is_probability else {"new": 0.12, "mean": 0.28}
    for kind, opacity in opacities.items():
        lower, estimate, upper = _band(fit, outcome, kind)
        if curve.levels:
            axes.vlines(grid + shift, lower, upper, color=colour, alpha=1.5 * opacity, linewidth=6)
        else:
            axes.fill_between(grid, lower, upper, color=colour, alpha=opacity / overlaid)
    if curve.levels:
        axes.scatter(grid + shift, estimate, "_", size=10, edge=1.5, color=colour)
    elif fit.interval == "credible":  # so that a line below it shows through
        axes.plot(grid, estimate, color=colour, linewidth=1.1, dashes=(4, 3))
    else:
        axes.plot(grid, estimate, color=colour)


def time_series(subject: Subject) -> Iterator[Block]:
    for figure in series_figure(subject):
        yield from (Heading("Time series"), figure)


def series_figure(subject: Subject) -> Iterator[Block]:
    design, series = subject.design, subject.design.profile.series
    fits = [fit for fit in subject.fits if fit.autocorrelation]
    if series is None or not fits:
        return
    reading = (
        f"If the model has taken up the dependence, about {subject.percent} of the bars stay within the shaded band."
    )
    if not series.points:
        caption = (
            f"The autocorrelation of the residuals within each {subject.analysis.series_by}. {reading} "
            "Fitting a level for each short series pulls the bars below zero."
        )
        yield Figure(line(caption), (_autocorrelation(subject, fits),), 2, words.legend(subject, fits), name="series")
        return
    caption = "The series"
    if series.predict_times:
        caption += f", with each fit's forecast and {subject.percent} band for a new observation"
    caption += f", and the autocorrelation of the {'innovations' if design.ar else 'residuals'}. {reading}"
    if len(series.points) < design.rows:
        caption += f" The last {len(series.points)} rows are drawn."
    panels = _series(subject, series, fits), _autocorrelation(subject, fits)
    yield Figure(line(caption), panels, 2, words.legend(subject, fits), name="series")


def _series(subject: Subject, series: Series, fits: list[Fit]) -> Panel:
    times, y = np.array(series.points).T
    order = np.argsort(series.predict_times)
    ahead = np.array(series.predict_times)[order]
    forecasts = [[(p.lower, p.estimate, p.upper) for p in fit.predictions if p.kind == "new"] for fit in fits]
    bands = [np.array(own, float).reshape(-1, 3)[order].T for own in forecasts]
    values = np.r_[y, np.ravel(bands)]
    limits = canvas.padded_range(values[np.isfinite(values)].tolist())
    span = canvas.padded_range([*times, *ahead], 0.02)
    axes = canvas.framed(_SERIES_SIZE, span, limits, series.column, is_date=series.is_date)
    lone = len(ahead) == 1  # a single forecast would make no line and no band
    axes.plot(times, y, color="#555a62", linewidth=0.8)
    for fit, (lower, estimate, upper) in zip(fits, bands, strict=True):
        colour = subject.colours[fit.label]
        axes.fill_between(ahead, lower, upper, color=colour, alpha=0.35 / len(fits), linewidth=2 if lone else 0)
        axes.plot(ahead, estimate, color=colour, linewidth=1)
        if lone:
            axes.scatter(ahead, estimate, size=3, color=colour)
    label = subject.wording.response
    return Panel(line(label), axes.svg(), f"{label} over time")


def _autocorrelation(subject: Subject, fits: list[Fit]) -> Panel:
    values = np.array([fit.autocorrelation for fit in fits])
    lags, band = np.arange(values.shape[1]) + 1, ndtri((1 + subject.level) / 2) / np.sqrt(subject.design.rows)
    limits, span = canvas.padded_range([values.min(), values.max(), -band, band], 0.1), (0.3, len(lags) + 0.7)
    shown = lags[:: len(lags) // 8 + 1].tolist()
    axes = canvas.framed(_SERIES_SIZE, span, limits, "lag", marks=(shown, [*map(str, shown)]))
    axes.fill_between(span, [-band] * 2, [band] * 2, color=canvas.GREY, alpha=0.15)
    for index, (fit, own) in enumerate(zip(fits, values, strict=True)):
        shift = 0.6 * (index - (len(fits) - 1) / 2) / len(fits)
        axes.vlines(lags + shift, 0, own, color=subject.colours[fit.label], linewidth=min(3 / len(fits), 1.5))
    return Panel(line("Autocorrelation"), axes.svg(), "Autocorrelation of the residuals")
