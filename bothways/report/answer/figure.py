"""The one figure of the main part: whichever shows the first answer best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Literal, NamedTuple

import numpy as np

from bothways.errors import listing
from bothways.report import canvas, digits, population
from bothways.report.answer import sample, table, words
from bothways.report.answer.question import Number, Question, averages
from bothways.report.axes import Axes
from bothways.report.instruments.evidence import evidence
from bothways.report.instruments.figure import figure as instrumented
from bothways.report.parts import categories, predictions
from bothways.report.subject import Subject
from bothways.report.survival import curves
from bothways.report.view import Block, Figure, Heading, Line, Panel, Span, line
from bothways.results import Fit
from bothways.results.explanation import Answer, EffectCurve, Setting

_LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#777777")
MARKERS = {"confidence": "s", "credible": "o", "": "|"}
_HEIGHT = 2.1
_FIT_INCHES, _EFFECT_INCHES = 0.26, 0.24  # of a forest plot's rows
_MOST_ROWS = 10
_MOST_PANELS = 4
_Kind = Literal["instruments", "survival", "forecast", "interaction", "curve", "categories", "forest"]


class _Trace(NamedTuple):
    """The mean along one column, at one setting of the others."""

    x: Sequence[float]
    values: list[list[float | None]]
    """Estimates, lower ends and upper ends."""


def blocks(subject: Subject) -> Iterator[Block]:
    question = Question(subject)
    match _kind(question):
        case "instruments":
            yield from instrumented(subject)
        case "survival":
            yield from curves.kaplan_meier(subject)
            yield from curves.medians(subject)
        case "forecast":
            yield from predictions.series_figure(subject)
        case "interaction":
            yield from _marked(question, _interaction(question, question.answers[0]))
        case "curve":
            yield from _marked(question, predictions.curve_figure(subject))
        case "categories":
            yield from list(categories.figure(question)) or _forest(question)
        case "forest":
            yield from _forest(question)


def _marked(question: Question, figures: Iterator[Figure]) -> Iterator[Figure]:
    """Only effects have corrected intervals, and these figures show means."""
    for own in figures:
        if correction := question.effects.correction:
            note = f" The intervals drawn are not corrected for {table.CORRECTED[correction]}."
            yield replace(own, caption=line(*own.caption, note))
        else:
            yield own


def others(subject: Subject) -> Iterator[Block]:
    """For the appendix: the plots of the data that the main part did not take."""
    kind = _kind(Question(subject))
    if kind == "forest" and subject.design.outline.has("thresholds"):
        for own in categories.figure(Question(subject)):
            yield from (Heading("Category probabilities"), own)
    if kind == "survival":
        yield from curves.predicted(subject)
    if kind != "curve":
        yield from predictions.fitted_curve(subject)
    if kind != "forecast":
        yield from predictions.time_series(subject)


def _kind(question: Question) -> _Kind:
    design, profile = question.subject.design, question.subject.design.profile
    if evidence(question.subject):
        return "instruments"
    if profile.follow_up:
        return "survival"
    if profile.series and profile.series.predict_times and any(fit.autocorrelation for fit in question.subject.fits):
        return "forecast"
    if not question.answers:
        return "curve"
    first = question.answers[0]
    if design.outline.has("thresholds"):
        return "categories" if question.is_focused else "forest"
    if (_has_cells(first) or first.curves) and len(design.response.classes) == 0:
        return "interaction"
    has_curve = profile.curve is not None and profile.curve.column == first.column and not profile.curve.levels
    # Counts over unequal exposures do not lie along the curve of any one exposure.
    return "curve" if has_curve and question.is_focused and not design.has_offset else "forest"


# The interaction plot


def _has_cells(answer: Answer) -> bool:
    return any(len(mean.cell) > 1 for mean in answer.means)


def _interaction(question: Question, answer: Answer) -> Iterator[Figure]:
    """A panel for each approach, on one scale."""
    subject = question.subject
    fits = question.leaders(averages(answer)) or question.speakers[:1]
    if _has_cells(answer):
        column, levels, traces = _cell_traces(question, answer, fits)
    else:
        column, levels, traces = answer.curves[0].column, (), [_curve_traces(fit, answer) for fit in fits]
    settings = list(traces[0])[: len(_LINE_COLOURS)]
    values = [v for own in traces for key in settings if key in own for row in own[key].values for v in row]
    if not (finite := [value for value in values if value is not None]):
        return
    colours = dict(zip(settings, cycle(_LINE_COLOURS), strict=False))
    grid = range(len(levels)) if levels else answer.curves[0].grid
    span, marks = canvas.along(grid, levels)
    limits = canvas.padded_range(finite)
    is_date = not levels and answer.curves[0].is_date
    panels = []
    for fit, own in zip(fits, traces, strict=True):
        size, across = (canvas.PAGE_INCHES / 2, _HEIGHT), subject.wording.with_unit(column)
        axes = canvas.framed(size, span, limits, across, _response_axis(question), marks, is_date)
        for index, key in enumerate(key for key in settings if key in own):
            x, (estimate, lower, upper) = np.array(own[key].x, float), np.array(own[key].values, float)
            if levels:
                x = x + 0.3 * (index - (len(settings) - 1) / 2) / len(settings)
                axes.vlines(x, lower, upper, color=colours[key], linewidth=1)
                axes.plot(x, estimate, color=colours[key], linewidth=0.9)
                axes.scatter(x, estimate, MARKERS[fit.interval], size=3.5, color=colours[key])
            else:
                axes.fill_between(x, lower, upper, color=colours[key], alpha=0.14)
                axes.plot(x, estimate, color=colours[key])
        name = words.fit_heading(subject, fit)
        panels.append(Panel(line(name), axes.svg(), f"{name}: the fitted means along {subject.label(column)}"))
    by = listing(words.label(subject, name) for name in (column, *(name for name, _ in settings[0])))
    caption = f"{words.capitalised(_fitted_mean(question))} by {by}, with {subject.percent} intervals."
    caption += population.of_means(subject)
    if set(answer.adjusted_for) - {column, *(name for name, _ in settings[0])}:
        caption += " Other predictors are held at typical values."
    if len(traces[0]) > len(settings):
        caption += f" Only the first {len(settings)} of {len(traces[0])} lines are drawn."
    legend = line(*(Span(_setting_name(subject, key), "fit", colour) for key, colour in colours.items()))
    yield Figure(line(caption), tuple(panels), 2, legend, name="interaction")


def _cell_traces(
    question: Question, answer: Answer, fits: list[Fit]
) -> tuple[str, tuple[str, ...], list[dict[Setting, _Trace]]]:
    """Along the factor with the most levels. Of two that tie, the focus gets the lines."""
    cells = [dict(mean.cell) for mean in answer.means]
    levels = {name: tuple(dict.fromkeys(cell[name] for cell in cells)) for name in cells[0]}
    column = max(levels, key=lambda name: (len(levels[name]), name != answer.column))
    found = []
    for fit in fits:
        points: dict[Setting, list[tuple[int, Number]]] = {}
        for mean, cell in zip(answer.means, cells, strict=True):
            row = question.row(fit, mean.outcome, mean.term)
            others = tuple(pair for pair in mean.cell if pair[0] != column)
            points.setdefault(others, []).append((levels[column].index(cell[column]), Number(fit, row, row)))
        found.append({key: _through(sorted(own, key=lambda point: point[0])) for key, own in points.items()})
    return column, levels[column], found


def _through(points: list[tuple[int, Number]]) -> _Trace:
    rows = zip(*(number.values for _, number in points), strict=True)
    return _Trace([x for x, _ in points], [list(row) for row in rows])


def _curve_traces(fit: Fit, answer: Answer) -> dict[Setting, _Trace]:
    """Those of the first interaction."""
    first = answer.curves[0]
    effects = fit.explanation.effects if fit.explanation else None
    curves = [
        curve for own in (effects.answers if effects else ()) if own.column == answer.column for curve in own.curves
    ]
    return {
        curve.within: _Trace(curve.grid, [list(curve.estimate), list(curve.lower), list(curve.upper)])
        for curve in curves
        if (curve.column, curve.within[0][0]) == (first.column, first.within[0][0])
    }


def _setting_name(subject: Subject, setting: Setting) -> str:
    return ", ".join(f"{subject.label(column)}: {words.value(subject, column, text)}" for column, text in setting)


def _fitted_mean(question: Question) -> str:
    if question.is_geometric:
        return f"the geometric mean of {words.label(question.subject, question.logged_column)}"
    return sample.mean_response(question)


def _response_axis(question: Question) -> str:
    subject = question.subject
    if subject.design.is_probability:
        return "Probability"
    if question.effects.exposure:
        return "Rate"
    return subject.wording.with_unit(question.logged_column if question.is_geometric else subject.design.response.label)


# The forest plot


def _forest(question: Question) -> Iterator[Block]:
    """Ratios share one log axis. Differences share an axis only within a predictor, as their units differ."""
    subject = question.subject
    is_ratio = bool(question.effects.answer_ratio)
    groups = [table.effect_entries(question, answer) for answer in question.answers]
    every = [entry for entries in groups for entry in entries]
    groups = [every[:_MOST_ROWS]] if is_ratio else [entries[: _MOST_ROWS // 2] for entries in groups[:_MOST_PANELS]]
    if len(groups) == 1:
        groups = [every[:_MOST_ROWS]]
    fits = [fit for fit in question.speakers if any(entry.number(fit).exists for entry in every)]
    if len(every) > 1:
        fits = question.leaders([own for answer in question.answers for own in averages(answer)])
    groups = [entries for entries in groups if any(entry.number(fit).exists for entry in entries for fit in fits)]
    if not groups:
        return
    arms = _arms(question, fits) if len(every) == 1 and not subject.design.response.classes else []
    columns = 2 if arms else min(len(groups), 2)
    scale = table.scale_name(question, is_ratio)
    panels = tuple(_forest_panel(question, entries, fits, columns, is_ratio, len(every) == 1) for entries in groups)
    caption = f"{scale}{', on a log scale' if is_ratio else ''}, with {subject.percent} intervals."
    caption += population.of_answers(subject) if is_ratio else population.of_means(subject)
    if any(entry.corrected for entries in groups for entry in entries):
        caption += " Thin lines are the corrected intervals."
    if (drawn := sum(map(len, groups))) < len(every):
        caption += f" The first {drawn} of {len(every):,} effects are drawn."
    if arms:
        panels += (_arms_panel(question, arms),)
        caption += f" Beside it is {sample.fitted(subject)} in each group"
        if question.effects.correction:
            caption += " (uncorrected)"
        is_held = question.answers[0].adjusted_for or subject.design.has_offset
        caption += ", with all else at typical values." if is_held else "."
        if population.of_means(subject) not in caption:
            caption += population.of_means(subject)
    legend: Line = words.legend(subject, fits) if len(every) > 1 else ()
    yield Figure(line(caption), panels, columns, legend, name="effects")


def _forest_panel(
    question: Question, entries: list[table.Entry], fits: list[Fit], columns: int, is_ratio: bool, is_alone: bool
) -> Panel:
    """A lone effect has a row for each fit. Otherwise each effect has a row, which the fits share."""
    subject, width = question.subject, canvas.PAGE_INCHES / columns
    names = [words.fit_heading(subject, fit) for fit in fits] if is_alone else [entry.label for entry in entries]
    title = entries[0].label if is_alone else ""
    if not is_alone and (shared := _shared_start(names)):
        title, names = shared, [name[len(shared) :].lstrip(":, ") for name in names]
    labels = [canvas.shortened(name, 44 // columns) for name in names]
    left = max(map(canvas.text_inches, labels)) + 0.16
    axes = canvas.new_axes(width, 0.34 + (_FIT_INCHES if is_alone else _EFFECT_INCHES) * len(labels), left)
    axes.axvline(0, color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
    ends = [0.0]
    for row, entry in enumerate(entries):
        for index, fit in enumerate(fits):
            y = index if is_alone else row + 0.6 * (index - (len(fits) - 1) / 2) / len(fits)
            colour = subject.colours[fit.label]
            estimate, lower, upper = positions(entry.number(fit))
            axes.plot([lower, upper], [y, y], color=colour)
            axes.scatter(estimate, y, MARKERS[fit.interval], size=4, color=colour)
            ends += [estimate, lower, upper]
            if entry.corrected:
                _, *wider = positions(entry.corrected(fit))
                whisker(axes, wider, y, colour)
                ends += wider
    limits = canvas.padded_range([end for end in ends if math.isfinite(end)])
    room = width - left - canvas.MARGIN
    canvas.x_scale(axes, limits, log_ticks(limits, room) if is_ratio else canvas.ticks(limits, room))
    canvas.y_scale(axes, (len(labels) - 0.4, -0.6), (range(len(labels)), labels), ticked=False)
    axes.has_y_axis = False
    return Panel(line(title), axes.svg(), f"Intervals for {listing((e.label for e in entries), most=3)}")


def whisker(axes: Axes, ends: list[float], y: float, colour: str) -> None:
    axes.plot(ends, [y, y], color=colour, linewidth=0.5)
    axes.scatter(ends, [y, y], "|", size=4, edge=0.5, color=colour)


def _arms(question: Question, fits: list[Fit]) -> list[tuple[Fit, EffectCurve]]:
    """Each fit's mean at the two levels of the one predictor that was asked about."""
    column, found = question.answers[0].column, []
    for fit in fits:
        effects = fit.explanation.effects if fit.explanation else None
        for curve in effects.curves if effects else ():
            if curve.column == column and curve.levels and any(value is not None for value in curve.estimate):
                found.append((fit, curve))
    return found


def _arms_panel(question: Question, arms: list[tuple[Fit, EffectCurve]]) -> Panel:
    subject, width = question.subject, canvas.PAGE_INCHES / 2
    labels = [canvas.shortened(level, 16) for level in arms[0][1].levels]
    left = max(map(canvas.text_inches, labels)) + 0.3
    axes = canvas.new_axes(width, 0.34 + _FIT_INCHES * len(arms), left)
    ends = []
    for index, (fit, curve) in enumerate(arms):
        estimate, lower, upper = np.array([curve.estimate, curve.lower, curve.upper], dtype=float)
        rows = np.arange(len(labels)) + 0.7 * (index - (len(arms) - 1) / 2) / len(arms)
        axes.hlines(rows, lower, upper, color=subject.colours[fit.label], linewidth=1.3)
        axes.scatter(estimate, rows, MARKERS[fit.interval], size=4, color=subject.colours[fit.label])
        ends += [*estimate, *lower, *upper]
    limits = canvas.padded_range([end for end in ends if math.isfinite(end)])
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - left - canvas.MARGIN))
    canvas.y_scale(axes, (len(labels) - 0.4, -0.6), (range(len(labels)), labels), ticked=False)
    axes.has_y_axis = False
    title = words.capitalised(sample.fitted(subject).removeprefix("the "))
    return Panel(line(title), axes.svg(), f"{title}, by {subject.label(arms[0][1].column)}")


def _shared_start(names: list[str]) -> str:
    """The predictor's name, if all rows are of one."""
    starts = {name.partition(": ")[0] for name in names}
    return starts.pop() if len(starts) == 1 else ""


def positions(number: Number) -> list[float]:
    values = [math.nan if value is None else value for value in number.values]
    return [math.log10(value) if value > 0 else math.nan for value in values] if number.is_ratio else values


def log_ticks(limits: canvas.Range, inches: float) -> canvas.Marks:
    """Round ratios, at their logarithms."""
    low, high = limits
    if high - low < 0.7:
        positions, texts = canvas.ticks((10**low, 10**high), inches)
        return [math.log10(position) for position in positions], texts
    if high - low > 3:
        powers = range(math.ceil(low), math.floor(high) + 1)
        kept = [power for power in powers if power % math.ceil((high - low) / 5) == 0]
        return kept, [digits.power_of_ten(power) if power else "1" for power in kept]
    ratios = (factor * 10.0**power for power in range(math.floor(low), math.ceil(high) + 1) for factor in (1, 2, 5))
    shown = [ratio for ratio in ratios if low <= math.log10(ratio) <= high]
    return [math.log10(ratio) for ratio in shown], [digits.significant(ratio) for ratio in shown]
