"""Every method side by side: one table and one forest plot."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report import canvas, digits
from bothways.report.subject import Key, Subject, quantity, title
from bothways.report.tables import fitting_runs, numeric, table
from bothways.report.view import Block, Cell, Figure, Heading, Panel, Paragraph, Row, line
from bothways.results import Estimate, Fit

_MOST_ROWS = 200
_MOST_PANELS = 80
_STATISTICS = {
    "correlation": ("correlation", -4),
    "r_squared": ("R²", -4),
    "adjusted_r_squared": ("adjusted R²", -4),
    "log_likelihood": ("log-likelihood", -2),
    "aic": ("AIC", -2),
    "reml_criterion": ("REML criterion", -2),
    "dispersion": ("Pearson dispersion", -2),
}


def blocks(subject: Subject) -> Iterator[Block]:
    yield Heading("Estimates")
    yield from side_by_side(subject, subject.parameters)
    for fit in subject.fits:
        found = [
            f"{name} {digits.number(fit.statistics[key], place)}"
            for key, (name, place) in _STATISTICS.items()
            if fit.statistics.get(key) is not None
        ]
        if found and fit.interval != "credible":
            yield Paragraph(line(subject.tag(fit), f" has {listing(found)}."))
    yield from forest(subject, subject.parameters, _MOST_PANELS, "Estimates")


def forest(subject: Subject, keys: list[Key], most: int, what: str) -> Iterator[Block]:
    keys, cut = subject.plotted(keys, most)
    if keys:
        caption = (
            f"{what} with {subject.percent} confidence intervals (squares) and credible intervals (circles). "
            f"Each panel has its own scale; a dashed line marks zero where it is near."
        )
        if any(e.estimate is not None and e.lower is None for key in keys for e in subject.estimates[key].values()):
            caption += " A tick is an estimate that has no interval."
        yield Figure(line(caption + cut), tuple(_forest_panel(subject, key) for key in keys), columns=2)


def side_by_side(subject: Subject, keys: list[Key], lead: str = "") -> Iterator[Block]:
    fits = subject.fits
    cut = f" Only the first {_MOST_ROWS} of {len(keys):,} rows are shown; estimates.csv has all." * (
        len(keys) > _MOST_ROWS
    )
    keys = keys[:_MOST_ROWS]
    bodies = [[row for key in keys for row in _cells(subject, fit, key)] for fit in fits]
    absent = any(digits.ABSENT in cell.text for body in bodies for row in body for cell in row)
    with_intervals = {fit.label for fit in fits if fit.interval}
    shown = [e for key in keys for label, e in subject.estimates[key].items() if label in with_intervals]
    caption = f"{lead}Estimate or posterior mean, (standard error or posterior SD) and [{subject.percent} interval]."
    if absent:
        caption += " A dash marks a number that does not exist."
    if any(e.role != "auxiliary" and e.estimate is not None and e.lower is None for e in shown):
        caption += " An estimate that stands alone has no standard error, interval or test."
    caption += cut
    for part, run in enumerate(fitting_runs(bodies)):
        names = [
            Cell(title(fits[i]), "center", colour=subject.colours[fits[i].label], columns=len(bodies[i][0]))
            for i in run
        ]
        kinds = [cell for i in run for cell in _subheading(fits[i])]
        groups = [
            [
                (Cell(quantity(key), rows=2), *(cell for i in run for cell in bodies[i][2 * row])),
                tuple(cell for i in run for cell in bodies[i][2 * row + 1]),
            ]
            for row, key in enumerate(keys)
        ]
        yield table(
            line("The estimates, continued." if part else caption), ((Cell(), *names), (Cell("Term"), *kinds)), groups
        )


def _subheading(fit: Fit) -> Row:
    kind = Cell(fit.interval or "point estimate", "center", columns=2, muted=True)
    return (kind, Cell("p", "center", muted=True)) if fit.interval == "confidence" else (kind,)


def _cells(subject: Subject, fit: Fit, key: Key) -> tuple[Row, Row]:
    found = subject.estimates[key].get(fit.label, Estimate(*key))
    text = subject.rounded(found)
    sd = "" if found.sd is None else f"({digits.number(found.sd, subject.place(found), found.mcse_sd)})"
    value = "0" if found.estimate == 0 and found.sd is None else text.estimate
    first = [numeric(value if fit.label in subject.estimates[key] else ""), numeric(sd)]
    second = [Cell(), Cell()]
    if found.lower is not None:
        second = [numeric(f"[{text.lower},", muted=True), numeric(f"{text.upper}]", muted=True)]
    if fit.interval == "confidence":
        first.append(numeric(digits.p_value(found.p_value, 1 - subject.level)))
        second.append(Cell())
    return tuple(first), tuple(second)


def _marker(fit: Fit, e: Estimate) -> str:
    """A square or circle on its own would look like an interval too narrow to see."""
    if e.estimate is None:
        return ""
    if e.lower is None:
        return "|"
    return {"confidence": "s", "credible": "o"}[fit.interval]


def _forest_panel(subject: Subject, key: Key) -> Panel:
    found = subject.estimates[key]
    labels = [canvas.shortened(fit.label, 16) + " (failed)" * (fit.status == "not_converged") for fit in subject.fits]
    width, left = canvas.PAGE_INCHES / 2, max(map(canvas.text_inches, labels)) + 0.1
    axes = canvas.new_axes(width, 0.32 + 0.135 * len(labels), left)
    ends = [v for e in found.values() for v in (e.lower, e.estimate, e.upper) if v is not None]
    reach = 1.5 * (max(ends) - min(ends))
    near_zero = key[0] != "auxiliary" and min(ends) - reach <= 0 <= max(ends) + reach
    if near_zero:
        axes.axvline(0, color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
    for row, fit in enumerate(subject.fits):
        e = found.get(fit.label, Estimate(*key))
        points = [value for value in (e.estimate, e.lower, e.upper) if value is not None]
        marker = _marker(fit, e)
        axes.plot(
            points,
            [row] * len(points),
            marker=marker,
            markevery=3,
            ms=4,
            mew=1.5 if marker == "|" else 1,
            color=subject.colours[fit.label],
        )
    limits = canvas.padded_range(ends + [0.0] * near_zero)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - left - canvas.MARGIN))
    canvas.y_scale(axes, (len(labels) - 0.3, -0.6), (range(len(labels)), labels), ticked=False)
    axes.spines["left"].set_visible(False)
    return Panel(line(quantity(key)), canvas.to_svg(axes), f"Intervals for {quantity(key)} from each fit")
