"""An ordinal model's fitted probabilities, stacked from the lowest category up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats
from bothways.errors import listing
from bothways.report import canvas
from bothways.report.answer import words
from bothways.report.answer.question import Question, averages
from bothways.report.axes import Axes
from bothways.report.palette import ramp
from bothways.report.view import Figure, Panel, Span, line
from bothways.results import Fit
from bothways.results.explanation import Answer, EffectCurve, Setting

# Ordered, and with no colour so pale that it cannot be read in the legend.
_RAMP = ("#0b4f8a", "#4a9fd0", "#5fae8c", "#e0a030", "#b5400c")
_HEIGHT = 1.9
_MOST_PANELS = 4
_MOST_BARS, _MOST_NUMBERED_BARS = 20, 8
_LEAST_NUMBERED = 0.07  # a thinner slice has no room for its percentage


class _Stack(NamedTuple):
    title: str
    column: str
    grid: Sequence[float]
    levels: tuple[str, ...]
    is_date: bool
    probabilities: Floats
    """(category, grid)."""


def figure(question: Question) -> Iterator[Figure]:
    """Along the first predictor asked about: a panel for each approach, and each setting that it interacts with."""
    subject, answer = question.subject, question.answers[0]
    by_fit = {fit.label: _stacks(question, answer, fit) for fit in question.leaders(averages(answer))}
    fits = [fit for fit in question.speakers if by_fit.get(fit.label)]
    if not fits:
        return
    every = by_fit[fits[0].label]
    if len(every) * len(fits) > _MOST_PANELS:
        fits = fits[:1]
    classes = subject.design.response.classes
    colours = ramp(_RAMP, len(classes))
    drawn = [(fit, stack) for fit in fits for stack in by_fit[fit.label]][:_MOST_PANELS]
    columns = canvas.columns_for(len(drawn))
    panels = tuple(_panel(question, fit, stack, colours, canvas.PAGE_INCHES / columns) for fit, stack in drawn)
    caption = (
        f"The fitted probability of each category of {words.response(subject)} by "
        f"{words.label(subject, every[0].column)}, from the lowest ({classes[0]}) at the bottom to the highest "
        f"({classes[-1]}) at the top."
    )
    others = set(answer.adjusted_for) - set(answer.modifiers)
    if others and answer.means:
        caption += " Other factors' levels count equally, and numbers are at their means."
    elif held := [(name, text) for name, text in question.effects.held if name in others]:
        settings = (f"{words.label(subject, name)} at {words.value(subject, name, text)}" for name, text in held)
        caption += f" It holds {listing(settings, most=6)}."
    if subject.design.groupings:
        caption += " It is averaged over all groups."
    if len(every) > _MOST_PANELS:
        caption += f" Only the first {_MOST_PANELS} of {len(every)} panels are drawn."
    if any(np.isnan(stack.probabilities).any() for _, stack in drawn):
        caption += " A gap marks probabilities that have no estimate."
    legend = line(*(Span(name, "fit", colour) for name, colour in zip(classes, colours, strict=True)))
    yield Figure(line(caption), panels, columns, legend, name="categories")


def _stacks(question: Question, answer: Answer, fit: Fit) -> list[_Stack]:
    effects = fit.explanation.effects if fit.explanation else None
    if effects is None:
        return []
    if answer.means:
        stacks = list(_from_cells(question, answer, fit))
    else:
        within = [curve for own in effects.answers if own.column == answer.column for curve in own.curves]
        alone = [curve for curve in effects.curves if curve.column == answer.column]
        stacks = list(_from_curves(question, within or alone))
    return [stack for stack in stacks if len(stack.levels) <= _MOST_BARS and np.isfinite(stack.probabilities).any()]


def _from_cells(question: Question, answer: Answer, fit: Fit) -> Iterator[_Stack]:
    found: dict[Setting, dict[str, list[float | None]]] = {}
    for mean in answer.means:  # which run through the categories in their order
        others = tuple(pair for pair in mean.cell if pair[0] != answer.column)
        bar = found.setdefault(others, {}).setdefault(dict(mean.cell)[answer.column], [])
        bar.append(question.row(fit, mean.outcome, mean.term).estimate)
    for others, bars in found.items():
        probabilities = np.array(list(bars.values()), float).T
        yield _Stack(_title(question, others), answer.column, range(len(bars)), tuple(bars), False, probabilities)


def _from_curves(question: Question, curves: list[EffectCurve]) -> Iterator[_Stack]:
    found: dict[Setting, list[EffectCurve]] = {}
    for curve in curves:
        if curve.column == curves[0].column:
            found.setdefault(curve.within, []).append(curve)
    for within, own in found.items():
        first, probabilities = own[0], np.array([curve.estimate for curve in own], float)
        yield _Stack(_title(question, within), first.column, first.grid, first.levels, first.is_date, probabilities)


def _title(question: Question, setting: Setting) -> str:
    subject = question.subject
    return listing(f"{subject.label(column)}: {words.value(subject, column, text)}" for column, text in setting)


def _panel(question: Question, fit: Fit, stack: _Stack, colours: list[str], width: float) -> Panel:
    subject = question.subject
    span, marks = canvas.along(stack.grid, stack.levels)
    across = subject.wording.with_unit(stack.column)
    axes = canvas.framed((width, _HEIGHT), span, (0.0, 1.0), across, "Probability", marks, stack.is_date)
    edges = np.cumsum(np.pad(stack.probabilities, ((1, 0), (0, 0))), axis=0)
    for colour, bottom, top in zip(colours, edges, edges[1:], strict=False):
        if stack.levels:
            _bars(axes, bottom, top, colour)
        else:
            axes.fill_between(stack.grid, bottom, top, color=colour, edgecolor="#ffffff", linewidth=0.5)
    title = "; ".join(filter(None, [words.fit_heading(subject, fit), stack.title]))
    return Panel(line(title), axes.svg(), f"{title}: the probability of each category, by {across}")


def _bars(axes: Axes, bottom: Floats, top: Floats, colour: str) -> None:
    for place in np.flatnonzero(np.isfinite(top)).tolist():
        low, high = bottom[place], top[place]
        axes.fill_between(
            [place - 0.36, place + 0.36], [low] * 2, [high] * 2, color=colour, edgecolor="#ffffff", linewidth=0.5
        )
        if high - low >= _LEAST_NUMBERED and len(top) <= _MOST_NUMBERED_BARS:
            axes.text(place, (low + high) / 2, f"{high - low:.0%}", ha="center", va="center_baseline", color="#ffffff")
