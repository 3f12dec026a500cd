"""Anderson-Rubin sets beside the other intervals of each instrumented coefficient."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bothways.errors import listing
from bothways.report import canvas
from bothways.report.answer import words
from bothways.report.instruments.evidence import Evidence, evidence
from bothways.report.subject import Subject
from bothways.report.view import Figure, Panel, line
from bothways.results import Estimate
from bothways.results.instruments import Endogenous, least_squares

SET_COLOUR = "#0072b2"
_MOST_PANELS = 4
_MARKERS = {"confidence": "s", "credible": "o"}
ARROWS = " An arrow marks a set that has no end."


class Mark(NamedTuple):
    label: str
    pieces: Sequence[tuple[float, float]]
    colour: str
    estimate: float | None = None
    marker: str = "s"
    is_doubtful: bool = False


def figure(subject: Subject) -> Iterator[Figure]:
    found = evidence(subject)
    assert found is not None
    shown = found.record.endogenous[:_MOST_PANELS]
    columns = min(len(shown), 2)
    marks = [list(_marks(found, own)) for own in shown]
    titles = [found.subject.wording.term(own.term) for own in shown]
    panels = tuple(panel(title, own, columns) for title, own in zip(titles, marks, strict=True))
    caption = f"The instrumented coefficient{'s' if shown[1:] else ''}, with {found.subject.percent} intervals."
    if found.record.weak:
        caption += " Dotted ones cannot be relied on, as the instruments are weak."
    if any(math.isinf(end) for own in shown for piece in found.pieces(own) for end in piece):
        caption += ARROWS
    yield Figure(line(f"{caption} Least squares ignores the instruments."), panels, columns, name="effects")


def _marks(found: Evidence, own: Endogenous) -> Iterator[Mark]:
    subject, is_weak = found.subject, bool(found.record.weak)
    fits = []
    for fit in sorted(subject.fits, key=lambda fit: fit is not found.fit):
        if fit.status == "ok":
            row = subject.estimates["coefficient", "", own.term][fit.label]
            name, colour = words.fit_heading(subject, fit), subject.colours[fit.label]
            fits.append(Mark(name, _ends(row), colour, row.estimate, _MARKERS[fit.interval], is_weak))
    sets = []
    if own.pieces is not None:
        sets.append(
            Mark("Anderson-Rubin set" if own.pieces else "Anderson-Rubin: empty", found.pieces(own), SET_COLOUR)
        )
    yield from [*sets, *fits] if is_weak else [*fits, *sets]
    row = found.row(least_squares(own.term))
    yield Mark("Least squares", _ends(row), canvas.GREY, row.estimate)


def _ends(row: Estimate) -> list[tuple[float, float]]:
    return [] if row.lower is None or row.upper is None else [(row.lower, row.upper)]


def panel(title: str, marks: Sequence[Mark], columns: int) -> Panel:
    width = canvas.PAGE_INCHES / columns
    labels = [canvas.shortened(mark.label, 44 // columns) for mark in marks]
    left = max(map(canvas.text_inches, labels)) + 0.16
    axes = canvas.new_axes(width, 0.34 + 0.22 * len(labels), left)
    axes.axvline(0, color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
    values = [end for mark in marks for piece in mark.pieces for end in piece]
    values += [mark.estimate for mark in marks if mark.estimate is not None]
    finite = [0.0, *filter(math.isfinite, values)]
    first, last = canvas.padded_range(finite, 0.15)
    limits = canvas.padded_range(finite, 0.05 if all(map(math.isfinite, values)) else 0.18)
    for y, mark in enumerate(marks):
        dashes = (1, 1.65) if mark.is_doubtful else ()
        for low, high in mark.pieces:
            axes.plot([max(low, first), min(high, last)], [y, y], color=mark.colour, dashes=dashes)
            if math.isinf(low):
                axes.scatter(first, y, "<", size=4, color=mark.colour)
            if math.isinf(high):
                axes.scatter(last, y, ">", size=4, color=mark.colour)
        if mark.estimate is not None:
            axes.scatter(mark.estimate, y, mark.marker, size=4, color=mark.colour)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - left - canvas.MARGIN))
    canvas.y_scale(axes, (len(labels) - 0.4, -0.6), (range(len(labels)), labels), ticked=False)
    axes.has_y_axis = False
    return Panel(line(title), axes.svg(), f"{title}: intervals by {listing(labels, most=6)}")
