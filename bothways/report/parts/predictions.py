"""Predictions of the mean and of a new observation, at the user's rows."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report import digits
from bothways.report.subject import Subject
from bothways.report.tables import numeric, table
from bothways.report.view import Block, Cell, Heading, Row, line
from bothways.results import Prediction

_MOST_GROUPS = 30


def blocks(subject: Subject) -> Iterator[Block]:
    texts, design = subject.design.profile.predict_rows, subject.design
    if not texts:
        return
    cases = [(row, outcome) for row in range(1, len(texts) + 1) for outcome in design.response.classes or ("",)]
    found = [{(p.row, p.outcome, p.kind): p for p in fit.predictions} for fit in subject.fits]
    groups = []
    for row, outcome in cases[:_MOST_GROUPS]:
        pairs = [(own[row, outcome, "mean"], own[row, outcome, "new"]) for own in found]
        widths = [mean.upper - mean.lower for mean, _ in pairs if mean.upper is not None and mean.lower is not None]
        place = digits.place_of(min(widths, default=0) / 4)
        rows = [
            (subject.cell(fit), *_cells(subject, *pair, place)) for fit, pair in zip(subject.fits, pairs, strict=True)
        ]
        where = listing((f"{name} = {value}" for name, value in texts[row - 1].items()), most=6) or f"Row {row}"
        groups.append([(Cell(f"{where}: {outcome}" if outcome else where, rows=len(rows)), *rows[0]), *rows[1:]])
    caption = f"Predictions of {design.response.label}, with {subject.percent} intervals."
    if design.is_probability:
        caption += " A new observation is 1 if the outcome occurs in one trial, and 0 if not."
    if design.groupings:
        caption += " For a group not in the data the mean is that group's; without a group it is the population's."
    if 2 * len(groups) < len(found[0]):
        caption += " predictions.csv has all rows."
    mean = "Probability" if design.is_probability else "Mean"
    header = (
        (Cell(), Cell(), Cell(mean, "center", columns=3), Cell("New observation", "center", columns=2)),
        (Cell("At"), Cell("Fit"), *map(numeric, ("Estimate", "Lower", "Upper", "Lower", "Upper"))),
    )
    yield Heading("Predictions")
    yield table(line(caption), header, groups, wrapping=(0, 1))


def _cells(subject: Subject, mean: Prediction, new: Prediction, place: int | None) -> Row:
    expected = digits.interval(mean.estimate, mean.lower, mean.upper, place, (mean.mcse_lower, mean.mcse_upper))
    if subject.design.discrete:  # whole counts, which need no rounding
        lower, upper = digits.number(new.lower, 0), digits.number(new.upper, 0)
    else:
        _, lower, upper = digits.interval(None, new.lower, new.upper, place, (new.mcse_lower, new.mcse_upper))
    return tuple(map(numeric, (*expected, lower, upper)))
