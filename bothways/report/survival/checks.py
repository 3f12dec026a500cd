"""The detail behind the checks of a survival model."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from bothways.report import canvas, digits, tables
from bothways.report.subject import Subject
from bothways.report.view import Block, Cell, Figure, Panel, Paragraph, line
from bothways.results.criticism import Diagnosis, Drift

_INK = "#33373d"
_HEIGHT = 1.6


def blocks(subject: Subject, diagnosis: Diagnosis) -> Iterator[Block]:
    if diagnosis.time_tests:
        rows = [
            (
                Cell(subject.wording.term(test.term) or "All terms together"),
                *map(tables.numeric, (digits.number(test.chi_squared, -2), str(test.df), digits.p_value(test.p_value))),
            )
            for test in diagnosis.time_tests
        ]
        caption = (
            "Score tests of whether each log hazard ratio changes with time, as in R's cox.zph, in a Cox model of "
            "these terms. The check takes the smallest p-value, and allows for their number."
        )
        yield tables.table(line(caption), tables.headings("Term", "χ²", "df", "p"), [rows], name="proportional-hazards")
    if diagnosis.drifts:
        columns = canvas.columns_for(len(diagnosis.drifts))
        caption = (
            "The log hazard ratio in periods with equally many events, from the scaled Schoenfeld residuals, with "
            f"{subject.percent} intervals. If hazards are proportional, the points scatter about the overall line."
        )
        panels = tuple(_drift(subject, drift, columns) for drift in diagnosis.drifts)
        yield Figure(line(caption), panels, columns, name="hazard-ratios-in-time")
    if diagnosis.shape:
        caption = (
            "Survival as the Weibull model has it, against the Kaplan–Meier estimate from its Cox–Snell residuals. "
            "If the shape is right, the curve follows the diagonal."
        )
        yield Figure(line(caption), (_shape(diagnosis),), 2, name="weibull-shape")
    if diagnosis.concordance is not None:
        text = (
            f"The concordance (Harrell's C) is {digits.number(diagnosis.concordance, -3)}: of the pairs whose order of "
            "events is known, the fit puts that share in the right order. Chance gives 0.5."
        )
        if subject.design.groupings:
            text += " It leaves out the groups' effects."
        yield Paragraph(line(text))


def _drift(subject: Subject, drift: Drift, columns: int) -> Panel:
    times, means, sds = np.array([(period.time, period.estimate, period.sd) for period in drift.periods]).T
    reach = ndtri((1 + subject.level) / 2) * sds
    limits = canvas.padded_range([*(means - reach), *(means + reach), 0.0])
    across = subject.wording.with_unit(subject.design.response.label)
    axes = canvas.framed((canvas.PAGE_INCHES / columns, _HEIGHT), canvas.padded_range([0, *times]), limits, across)
    axes.plot(axes.x_limits, (0, 0), color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
    axes.plot(axes.x_limits, [drift.estimate] * 2, color="#0072b2", linewidth=0.9)
    axes.vlines(times, means - reach, means + reach, color=_INK, linewidth=0.8)
    axes.scatter(times, means, size=3, color=_INK)
    name = subject.wording.term(drift.term)
    return Panel(line(name), axes.svg(), f"The log hazard ratio of {name} against time")


def _shape(diagnosis: Diagnosis) -> Panel:
    fitted, observed = np.array(diagnosis.shape).T
    limits = canvas.padded_range([*fitted, *observed])
    axes = canvas.framed((canvas.PAGE_INCHES / 2, 2.0), limits, limits, "Weibull", "Kaplan–Meier")
    axes.plot(limits, limits, color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
    axes.plot(fitted, observed, color=_INK)
    return Panel(line("Survival"), axes.svg(), "Kaplan–Meier survival against that of the Weibull model")
