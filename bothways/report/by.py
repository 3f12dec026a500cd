"""The section that sets the levels of `by` side by side, in one forest plot."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bothways.errors import counted, listing
from bothways.report import assumptions, canvas, digits, missing
from bothways.report.answer import figure, words
from bothways.report.answer.question import Number, Question, averages, corrected
from bothways.report.answer.table import effect_label, scale_name
from bothways.report.instruments.evidence import weak_evidence
from bothways.report.instruments.tables import by_level
from bothways.report.section import description
from bothways.report.subject import Subject
from bothways.report.view import Block, Cell, Figure, Panel, Paragraph, Row, Section, Span, Table, line
from bothways.results.explanation import Comparison

_MOST_EFFECTS = 6
_CAUTION = (
    "An effect that is significant in one level and not in another need not differ between them. "
    "Only a test of interaction, in one model of all levels, can show that it does."
)


class _Series(NamedTuple):
    """One column of the table, and one kind of mark in the plot."""

    label: str
    """The fit's."""
    is_corrected: bool = False


_Effect = dict[int, dict[_Series, Number]]
"""By the level's place. A level that lacks the effect is absent."""


def with_levels(sections: Sequence[Section], subjects: Sequence[Subject]) -> list[Section]:
    """Puts each such section before those of its levels."""
    families: dict[str, list[Subject]] = {}
    for subject in subjects:
        if subject.analysis.by is not None:
            families.setdefault(subject.analysis.written_name(subject.name), []).append(subject)
    firsts = {levels[0].name: name for name, levels in families.items()}
    result = []
    for section in sections:
        if (name := firsts.get(section.name)) is not None:
            result.append(_section(name, families[name]))
        result.append(section)
    return result


def _section(name: str, levels: list[Subject]) -> Section:
    first = levels[0]
    by = words.label(first, first.analysis.by or "")
    title = f"{first.analysis.title or name}, by {by}"
    text = f"The model is fitted to each level of {by} on its own, and each has its section below."
    if unknown := first.design.profile.left_out["no_level"]:
        text += f" That leaves out {counted(unknown, 'row')} in which {by} is missing."
    blocks = [*description(first), Paragraph(line(text)), *_effects([Question(subject) for subject in levels], by)]
    if len(levels) == 1:
        return Section(title, tuple(blocks), name=name)
    return Section(title, (*blocks, Paragraph(line(_CAUTION))), name=name)


def _effects(questions: list[Question], by: str) -> Iterator[Block]:
    if any(weak_evidence(question.subject) for question in questions):
        yield from by_level([question.subject for question in questions], list(map(_level, questions)), by)
        return
    asked: dict[str, dict[int, Comparison]] = {}
    for place, question in enumerate(questions):
        for answer in question.answers:
            for comparison in averages(answer):
                label = effect_label(question.subject, answer, comparison, with_class=bool(comparison.ratio))
                asked.setdefault(label, {})[place] = comparison
    shown = dict(list(asked.items())[:_MOST_EFFECTS])
    fits = _leading_fits(questions, list(shown.values()))
    effects = {
        label: {place: _numbers(questions[place], comparison, fits) for place, comparison in own.items()}
        for label, own in shown.items()
    }
    found = [pair for effect in effects.values() for own in effect.values() for pair in own.items()]
    if not found:
        return
    series = sorted({own for own, _ in found}, key=lambda own: (fits.index(own.label), own.is_corrected))
    speaker = next(question for question in questions if question.answers)
    subject, is_ratio = speaker.subject, found[0][1].is_ratio
    caption = f"{scale_name(speaker, is_ratio)} in each level of {by}, with {subject.percent} intervals."
    caption += missing.pooled(subject)
    if len(asked) > len(shown):
        caption += f" Only the first {len(shown)} of {len(asked):,} effects are shown."
    notes = " The scale is logarithmic." if is_ratio else ""
    if any(own.is_corrected for own in series):
        notes += " Thin lines are the corrected intervals."
    drawn = {label: effect for label, effect in effects.items() if any(effect.values())}
    columns = min(len(drawn), 2)
    panels = tuple(_panel(questions, label, effect, fits, columns, is_ratio) for label, effect in drawn.items())
    legend = line(*(Span(_fit_heading(subject, label), "fit", subject.colours[label]) for label in fits))
    yield Figure(line(caption + notes), panels, columns, legend, name="levels")
    yield _table(questions, effects, series, caption)


def _leading_fits(questions: list[Question], asked: list[dict[int, Comparison]]) -> list[str]:
    """The same for every level: of each approach, the first fit that speaks for any."""
    by_interval: dict[str, str] = {}
    for own in asked:
        for place, comparison in own.items():
            for fit in questions[place].leaders([comparison]):
                by_interval.setdefault(fit.interval, fit.label)
    return [by_interval[kind] for kind in ("confidence", "credible", "") if kind in by_interval]


def _numbers(question: Question, comparison: Comparison, labels: list[str]) -> dict[_Series, Number]:
    numbers = {}
    for fit in (fit for fit in question.speakers if fit.label in labels):
        numbers[_Series(fit.label)] = question.number(fit, comparison)
        if mended := corrected(comparison):
            numbers[_Series(fit.label, is_corrected=True)] = question.number(fit, mended)
    return {series: number for series, number in numbers.items() if number.exists}


def _fit_heading(subject: Subject, label: str) -> str:
    """Of all levels, so without a word on whether this one's fit converged."""
    fit = next(fit for fit in subject.fits if fit.label == label)
    return words.fit_heading(subject, replace(fit, status="ok"))


def _level(question: Question) -> str:
    analysis = question.subject.analysis
    return words.value(question.subject, analysis.by or "", analysis.by_level or "")


def _panel(
    questions: list[Question], title: str, effect: _Effect, fits: list[str], columns: int, is_ratio: bool
) -> Panel:
    names = [_level(question) for question in questions]
    labels = [canvas.shortened(name, 44 // columns) for name in names]
    width = canvas.PAGE_INCHES / columns
    left = max(map(canvas.text_inches, labels)) + 0.16
    axes = canvas.new_axes(width, 0.34 + 0.24 * len(labels), left)
    axes.axvline(0, color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
    ends = [0.0]
    for place, numbers in effect.items():
        for series, number in numbers.items():
            y = place + 0.6 * (fits.index(series.label) - (len(fits) - 1) / 2) / len(fits)
            colour = questions[place].subject.colours[series.label]
            estimate, lower, upper = figure.positions(number)
            if series.is_corrected:
                figure.whisker(axes, [lower, upper], y, colour)
            else:
                axes.plot([lower, upper], [y, y], color=colour)
                axes.scatter(estimate, y, figure.MARKERS[number.fit.interval], size=4, color=colour)
            ends += [estimate, lower, upper]
    limits = canvas.padded_range([end for end in ends if math.isfinite(end)])
    room = width - left - canvas.MARGIN
    canvas.x_scale(axes, limits, figure.log_ticks(limits, room) if is_ratio else canvas.ticks(limits, room))
    canvas.y_scale(axes, (len(labels) - 0.4, -0.6), (range(len(labels)), labels), ticked=False)
    axes.has_y_axis = False
    return Panel(line(title), axes.svg(), f"{title}: intervals for {listing(names, most=6)}")


def _table(questions: list[Question], effects: dict[str, _Effect], series: list[_Series], caption: str) -> Table:
    subject = questions[0].subject
    header = [Cell(subject.label(subject.analysis.by or "")), Cell("N", "right")]
    kinds = [Cell(), Cell()]
    for own in series:
        interval = subject.analysis.method(own.label).interval
        kinds.append(Cell(interval or "no interval", "center", columns=2, muted=True))
        name = _fit_heading(subject, own.label) + (", corrected" if own.is_corrected else "")
        header.append(Cell(name, "center", colour=subject.colours[own.label], columns=2))
    groups = []
    for label, effect in effects.items():
        rows: list[Row] = [(Cell(label, columns=2 + 2 * len(series), strong=True),)]
        for place, question in enumerate(questions):
            cells = (cell for own in series for cell in _cells(effect.get(place, {}).get(own), own))
            rows.append(
                (Cell(_level(question), indent=True), Cell(f"{question.subject.design.n:,.0f}", "right"), *cells)
            )
        groups.append(tuple(rows))
    if any(cell.text == digits.ABSENT for rows in groups for row in rows for cell in row):
        caption += " A dash marks an estimate that a level does not have, or whose fit did not converge."
    note = assumptions.statement(
        subject, (fit for fit in subject.fits if any(own.label == fit.label for own in series))
    )
    notes = (line(note),) if note else ()
    return Table(line(caption), (tuple(header), tuple(kinds)), tuple(groups), name="levels", notes=notes)


def _cells(number: Number | None, series: _Series) -> Row:
    if number is None:
        return Cell("" if series.is_corrected else digits.ABSENT, "right"), Cell()
    text = number.text
    return Cell(text.estimate, "right"), Cell(
        f"({text.lower} to {text.upper})" if number.has_interval else "", muted=True
    )
