"""How sceptical a prior must be before an interval covers zero."""

from collections.abc import Iterator

from bothways.report import digits
from bothways.report.explanation.common import explained, rough
from bothways.report.subject import Subject
from bothways.report.tables import fitting_runs, numeric, table
from bothways.report.view import Block, Cell, Paragraph, line
from bothways.results.explanation import Tipping

_MOST_ROWS = 24
_MOST_FITS = 6


def blocks(subject: Subject) -> Iterator[Block]:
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
        + " Where reweighting the draws was unreliable, the model was refitted."
        * any(point.route == "refitted" for point in shown)
        + " An empty cell's interval covers zero already." * (len(shown) < len(indices) * len(found))
        + " A dash marks a point that the draws and refits did not reach." * any(not point.sd for point in shown)
        + f" For {others:,} more whose intervals exclude zero, none was found within the limits on work." * (others > 0)
    )
    if len(reached) > len(indices):
        caption += f" Only the first {_MOST_ROWS} terms are shown."
    if further_fits:
        caption += f" Only the first {_MOST_FITS} fits are shown."
    first = found[0][0]
    columns = [[(numeric(_text(points.get(index))),) for index in indices] for _, points in found]
    for part, run in enumerate(fitting_runs(columns)):
        names = (Cell(found[i][0].label, "center", colour=subject.colours[found[i][0].label]) for i in run)
        rows = [
            (Cell(first.estimates[index].label), *(columns[i][row][0] for i in run))
            for row, index in enumerate(indices)
        ]
        yield table(line("The tipping points, continued." if part else caption), ((Cell("Term"), *names),), [rows])


def _text(point: Tipping | None) -> str:
    if point is None or point.sd is None:
        return digits.ABSENT * (point is not None)
    if point.mcse > point.sd / 3:
        return "borderline"
    return rough(point.sd)
