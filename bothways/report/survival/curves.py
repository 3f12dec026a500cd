"""Survival against time: Kaplan-Meier curves with their medians, and what each fit predicts."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from bothways.arrays import Floats
from bothways.design.kaplan_meier import first_below_half
from bothways.design.profile import SurvivalCurve
from bothways.errors import listing
from bothways.report import canvas, digits, tables
from bothways.report.answer import words
from bothways.report.axes import Axes, steps
from bothways.report.subject import Subject
from bothways.report.survival.words import follow_up, strata, surv, time
from bothways.report.view import Block, Cell, Figure, Heading, Line, Panel, Span, line
from bothways.results import Fit, Prediction

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_HEIGHT, _ROW_INCHES = 1.9, 0.135
_LIMITS = (-0.02, 1.03)
_MOST_BANDS = 3
_MOST_MAIN_CASES, _MOST_CASES = 6, 60
_NOT_REACHED = "not reached"


def kaplan_meier(subject: Subject) -> Iterator[Block]:
    own = follow_up(subject)
    names = [canvas.shortened(_name(subject, arm.name) or "All", 22) for arm in own.arms]
    left = max(0.5, max(map(canvas.text_inches, names)) + 0.4)
    bottom = 0.52 + _ROW_INCHES * len(names)
    axes = canvas.new_axes(canvas.PAGE_INCHES, _HEIGHT - 0.3 + bottom, left, bottom)
    span = (0.0, 1.02 * own.longest)
    canvas.x_scale(axes, span, (own.ticks, [time(subject, tick, with_unit=False) for tick in own.ticks]))
    canvas.y_scale(axes, _LIMITS, canvas.ticks((0, 1)))
    edge, middle = -72 * (left - 0.05), span[1] / 2
    axes.text(-0.075 * span[1], sum(_LIMITS) / 2, "Survival", ha="center", va="center", turned=True)
    axes.text(middle, None, _time_axis(subject), (0, -72 * 0.22), ha="center", va="top")
    axes.text(None, None, "At risk", (edge, -72 * 0.34), va="top", bold=True)
    for row, (arm, name, colour) in enumerate(zip(own.arms, names, _COLOURS, strict=False)):
        _draw_steps(axes, subject, arm, colour, has_band=len(names) <= _MOST_BANDS)
        height = -72 * (0.48 + _ROW_INCHES * row)
        axes.text(None, None, name, (edge, height), va="top", color=colour)
        for tick, count in zip(own.ticks, arm.at_risk, strict=True):
            axes.text(tick, None, f"{count:,.0f}", (0, height), ha="center", va="top", color=colour)
    by = f" by {words.label(subject, own.column)}" if len(names) > 1 else ""
    caption = f"Kaplan–Meier estimates of survival{by}, not adjusted for other predictors"
    caption += f", with {subject.percent} confidence bands at each time." if len(names) <= _MOST_BANDS else "."
    if subject.design.weighting == "sampling":
        caption += " The curves are weighted, and the numbers at risk are not."
    if any(arm.censored for arm in own.arms):
        caption += " Ticks mark censored times."
    if by and surv(subject).start is not None:
        caption += " Each row counts under its own value, so one who changes it moves between the curves."
    if subject.design.clusters and surv(subject).start is not None:
        caption += " If one can have several events, all count, so curves and medians are not of the time to the first."
    panel = Panel(line(), axes.svg(), f"Kaplan–Meier curves{by}, with the numbers at risk")
    legend = _legend(subject, [arm.name for arm in own.arms])
    yield Figure(line(caption), (panel,), 1, legend, name="kaplan-meier")


def _name(subject: Subject, level: str) -> str:
    own = follow_up(subject)
    if level.startswith(("up to ", "above ", "below ")):
        return f"{level} {subject.unit(own.column)}".rstrip()
    return words.value(subject, own.column, level)


def _legend(subject: Subject, levels: Sequence[str]) -> Line:
    column = subject.label(follow_up(subject).column)
    pairs = zip(levels, _COLOURS, strict=False)
    return line(*(Span(f"{column}: {_name(subject, level)}", "fit", colour) for level, colour in pairs if level))


def _time_axis(subject: Subject) -> str:
    return canvas.shortened(subject.wording.with_unit(subject.design.response.label), 44)


def _band(subject: Subject, arm: SurvivalCurve) -> tuple[Floats, Floats]:
    """On the log scale, as survfit's default."""
    survey, tail = subject.design.profile.survey, (1 + subject.level) / 2
    quantile = stdtrit(survey.clusters - survey.strata, tail) if survey else ndtri(tail)
    reach = np.exp(quantile * np.array(arm.log_sd, float))
    return np.array(arm.survival) / reach, np.minimum(np.array(arm.survival) * reach, 1)


def _draw_steps(axes: Axes, subject: Subject, arm: SurvivalCurve, colour: str, has_band: bool) -> None:
    times = np.r_[0, arm.times, arm.longest]
    survival, lower, upper = (np.r_[1.0, values] for values in (arm.survival, *_band(subject, arm)))
    axes.plot(*steps(times, np.r_[survival, survival[-1]]), color=colour, linewidth=1.1)
    if has_band:
        ends = np.r_[lower, lower[-1]], np.r_[upper, upper[-1]]
        axes.fill_between(*steps(times, *ends), color=colour, alpha=0.13)
    marks = survival[np.searchsorted(arm.times, arm.censored, "right")]
    axes.scatter(arm.censored, marks, "|", size=4, edge=0.6, color=colour)


def _median(subject: Subject, arm: SurvivalCurve) -> tuple[str, str]:
    """With its interval: where the two edges of the band reach one half."""
    ends = (first_below_half(np.array(arm.times), edge) for edge in _band(subject, arm))
    median, lower, upper = (
        _NOT_REACHED if value is None else time(subject, value, with_unit=False) for value in (arm.median, *ends)
    )
    return median, "" if lower == _NOT_REACHED else f"{lower} to {upper}"


def medians(subject: Subject) -> Iterator[Block]:
    own = follow_up(subject)
    rows = [
        (
            Cell(_name(subject, arm.name) or "All"),
            *map(tables.numeric, (f"{arm.n:,.0f}", f"{arm.events:,.0f}")),
            *(Cell(text, "right") for text in _median(subject, arm)),
        )
        for arm in own.arms
    ]
    first = subject.label(own.column) if len(rows) > 1 else ""
    count = "N" if surv(subject).start is None else "Rows"
    header = tables.headings(first, count, "Events", "Median", f"{subject.percent} confidence interval")
    unit = f" ({subject.wording.response_unit})" if subject.wording.response_unit else ""
    caption = f"Median {words.response(subject)}{unit}, where the Kaplan–Meier curve reaches one half."
    if subject.design.weighting == "sampling":
        caption += " The curve is weighted, and the counts are not."
    if any(arm.is_thinned for arm in own.arms):
        caption += " With so many events, the curves and intervals use some hundreds of their steps."
    yield tables.table(line(caption), header, [rows], name="median-survival")


def predicted(subject: Subject) -> Iterator[Block]:
    own = follow_up(subject)
    fits = [fit for fit in subject.fits if any(point.estimate is not None for point in fit.curve)]
    if not fits:
        return
    caption = f"Survival as each fit predicts it, with {subject.percent} intervals at each time."
    if own.held:
        held = (f"{words.label(subject, name)} at {words.value(subject, name, value)}" for name, value in own.held)
        caption += f" The curves hold {listing(held, most=8)}."
    caption += _about_predictions(subject)
    if _has_comparable_steps(subject):
        caption += " Thin steps are the Kaplan–Meier estimates."
    panels = tuple(_predicted_panel(subject, fit) for fit in fits)
    yield Heading("Predicted survival")
    yield Figure(line(caption), panels, 2, _legend(subject, own.settings), name="predicted-survival")


def _has_comparable_steps(subject: Subject) -> bool:
    """With other predictors held fixed, the two kinds of curve would be of different people."""
    own = follow_up(subject)
    return not own.held and not subject.design.groupings and own.settings == tuple(arm.name for arm in own.arms)


def _about_predictions(subject: Subject) -> str:
    text = ""
    if subject.design.outline.has("baseline hazard"):
        text += " The intervals allow for the uncertain baseline hazard."
    if surv(subject).start is not None:
        text += " The predictors keep these values from the start."
    if subject.design.groupings:
        text += " Survival is averaged over the groups, unless a row names its own."
    return text


def _predicted_panel(subject: Subject, fit: Fit) -> Panel:
    own = follow_up(subject)
    axes = canvas.framed((canvas.PAGE_INCHES / 2, _HEIGHT), (0, own.longest), _LIMITS, _time_axis(subject), "Survival")
    for row, colour in enumerate(_COLOURS[: len(own.settings)], 1):
        points = [(float(p.outcome), p.estimate, p.lower, p.upper) for p in fit.curve if p.row == row]
        times, estimate, lower, upper = np.array([(0, 1, 1, 1), *points], float).T
        axes.fill_between(times, lower, upper, color=colour, alpha=0.13)
        axes.plot(times, estimate, color=colour)
        if _has_comparable_steps(subject):
            arm = own.arms[row - 1]
            axes.plot(*steps([0, *arm.times], [1, *arm.survival]), color=colour, linewidth=0.5)
    name = words.fit_heading(subject, fit)
    return Panel(line(name), axes.svg(), f"{name}: predicted survival against time")


def predictions(subject: Subject, in_appendix: bool) -> Iterator[Block]:
    """In the main part if they are few, and otherwise in the appendix."""
    shown = len(subject.design.profile.predict_rows)
    cases = [index for index, one in enumerate(subject.fits[0].predictions) if one.row <= shown][:_MOST_CASES]
    if not cases or in_appendix != (len(cases) > _MOST_MAIN_CASES):
        return
    groups: dict[int, list[list[Cell]]] = {}
    for case in cases:
        first = subject.fits[0].predictions[case]
        numbers = (_percentages(fit.predictions[case]) for fit in subject.fits)
        groups.setdefault(first.row, []).append([Cell(time(subject, float(first.outcome)), "right"), *numbers])
    body = []
    for row, (top, *rest) in groups.items():
        values = subject.design.profile.predict_rows[row - 1].items()
        settings = [
            f"{subject.label(column)} {words.value(subject, column, text)}"
            for column, text in values
            if column not in surv(subject).stop.columns
        ]
        body.append([(Cell(listing(settings, most=6) or f"Row {row}", rows=1 + len(rest)), *top), *map(tuple, rest)])
    names = (Cell(words.fit_heading(subject, fit), "right", colour=subject.colours[fit.label]) for fit in subject.fits)
    caption = f"Predicted survival (%), with {subject.percent} intervals.{_about_predictions(subject)}"
    if any(fit.predictions[case].estimate is None for fit in subject.fits for case in cases):
        where = f" in its level of {strata(subject)}" if follow_up(subject).strata else ""
        caption += f" A dash marks a number that does not exist, as after the last follow-up{where}."
    if len(cases) < len(subject.fits[0].predictions):
        caption += " predictions.csv has all rows."
    if in_appendix:
        yield Heading("Predictions")
    yield tables.table(line(caption), ((Cell("At"), Cell("Time", "right"), *names),), body, name="predictions")


def _percentages(one: Prediction) -> Cell:
    estimate, lower, upper = (None if value is None else 100 * value for value in (one.estimate, one.lower, one.upper))
    if lower is None or upper is None:
        return Cell(digits.number(estimate, 0), "right")
    text = digits.interval(estimate, lower, upper, 0 if upper - lower > 10 else -1)
    return Cell(f"{text.estimate} ({text.lower} to {text.upper})", "right")
