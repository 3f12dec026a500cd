"""Every method side by side: the parameters, and the means and contrasts made from them."""

from collections.abc import Iterator
from dataclasses import replace

from bothways.errors import listing
from bothways.report import canvas, digits, few_clusters, missing
from bothways.report.subject import Key, Subject, quantity
from bothways.report.tables import Columns, by_fit, numeric
from bothways.report.view import Block, Cell, Figure, Heading, Panel, Paragraph, Row, Table, line
from bothways.results import Estimate, Fit

_MOST_ROWS = 200
_MOST_PANELS = 80
_STATISTICS = {
    "correlation": ("correlation", -4),
    "r_squared": ("R²", -4),
    "adjusted_r_squared": ("adjusted R²", -4),
    "within_r_squared": ("within R²", -4),
    "pseudo_r_squared": ("McFadden's pseudo-R²", -4),
    "log_likelihood": ("log-likelihood", -2),
    "log_partial_likelihood": ("log partial likelihood", -2),
    "aic": ("AIC", -2),
    "reml_criterion": ("REML criterion", -2),
    "dispersion": ("Pearson dispersion", -2),
}
_MOST_FACTORS = 10
_MOST_DERIVED_PANELS = 16
_MEANS = (
    "An adjusted mean is the fitted value at one level, averaged equally over the levels of other factors, with "
    "each number at its mean (or equally at its two values, if it has no others). Confidence intervals "
    "and p-values for a factor's differences hold for all its pairs together, by Tukey's method. "
)


def blocks(subject: Subject) -> Iterator[Block]:
    yield Heading("Coefficients")
    yield from side_by_side(subject, subject.parameters)
    yield from few_clusters.coefficients(subject)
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


def side_by_side(subject: Subject, keys: list[Key], lead: str = "") -> Iterator[Table]:
    fits = subject.fits
    count, keys = len(keys), keys[:_MOST_ROWS]
    bodies = [[row for key in keys for row in _cells(subject, fit, key)] for fit in fits]
    absent = any(digits.ABSENT in cell.text for body in bodies for row in body for cell in row)
    with_intervals = {fit.label for fit in fits if fit.interval}
    shown = [e for key in keys for label, e in subject.estimates[key].items() if label in with_intervals]
    caption = f"{lead}Estimate or posterior mean, (standard error or posterior SD) and [{subject.percent} interval]."
    if any(fit.bootstrap and fit.bootstrap.medians for fit in fits):
        caption += " The bootstrap has the median, and half the central 68% interval."
    caption += missing.pooled(subject)
    if absent:
        caption += " A dash marks a number that does not exist."
    if any(e.role != "auxiliary" and e.estimate is not None and e.lower is None for e in shown):
        caption += " An estimate that stands alone has no standard error, interval or test."
    if count > _MOST_ROWS:
        caption += f" Only the first {_MOST_ROWS} of {count:,} rows are shown; estimates.csv has all."
    columns = [Columns(subject.cell(fit), body, _subheading(fit)) for fit, body in zip(fits, bodies, strict=True)]
    return by_fit(caption, "estimates", [quantity(key) for key in keys], columns)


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


def _label(fit: Fit) -> str:
    label = canvas.shortened(fit.label, 16)
    return f"{label} (failed)" if fit.status == "not_converged" else label


def _forest_panel(subject: Subject, key: Key) -> Panel:
    found = subject.estimates[key]
    labels = [_label(fit) for fit in subject.fits]
    width, left = canvas.PAGE_INCHES / 2, max(map(canvas.text_inches, labels)) + 0.1
    axes = canvas.new_axes(width, 0.32 + 0.135 * len(labels), left)
    ends = [v for e in found.values() for v in (e.lower, e.estimate, e.upper) if v is not None]
    reach = 1.5 * (max(ends) - min(ends))
    near_zero = key[0] != "auxiliary" and min(ends) - reach <= 0 <= max(ends) + reach
    if near_zero:
        axes.axvline(0, color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
        ends.append(0.0)
    for row, fit in enumerate(subject.fits):
        e = found.get(fit.label, Estimate(*key))
        points = [value for value in (e.estimate, e.lower, e.upper) if value is not None]
        marker = _marker(fit, e)
        edge = 1.5 if marker == "|" else 1
        colour = subject.colours[fit.label]
        axes.plot(points, [row] * len(points), color=colour)
        if points:
            axes.scatter(points[0], row, marker, size=4, edge=edge, color=colour)
    limits = canvas.padded_range(ends)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - left - canvas.MARGIN))
    canvas.y_scale(axes, (len(labels) - 0.3, -0.6), (range(len(labels)), labels), ticked=False)
    axes.has_y_axis = False
    return Panel(line(quantity(key)), axes.svg(), f"Intervals for {quantity(key)} from each fit")


def derived(subject: Subject) -> Iterator[Block]:
    design = subject.design
    if not design.derived:
        return

    def keys(kind: str, factor: str = "") -> list[Key]:
        terms = [one.term for one in design.derived if (one.kind, one.factor) == (kind, factor)]
        return [("derived", outcome, term) for outcome in design.outcomes for term in terms]

    factors = list(dict.fromkeys(one.factor for one in design.derived if one.factor))
    yield Heading("Group means and contrasts" if factors else "Contrasts")
    text = "Credible intervals, means and stated contrasts are not adjusted for multiplicity."
    if not design.outline.linear:
        text += " All are on the scale of the linear predictor, without any offset."
    if design.outline.has("two parts"):
        text += " They are the count part's alone: the overall means are under Effects."
    if design.has_two_means:
        text += " The group effects are zero, so they describe a typical group and not the population."
    if len(factors) > _MOST_FACTORS:
        text += f" estimates.csv has the factors after the first {_MOST_FACTORS}."
    yield Paragraph(line(_MEANS + text if factors else text))
    if contrasts := keys("contrast"):
        yield from side_by_side(subject, contrasts, "The stated contrasts. ")
    interactions = [design.coding.term_name(i) for i, term in enumerate(design.coding.terms) if len(term) > 1]
    for factor in factors[:_MOST_FACTORS]:
        lead = f"Adjusted means of {factor}. "
        if not keys("mean", factor):
            lead = f"Differences between the levels of {factor}. "
        if any(factor in name.split(":") for name in interactions):
            lead += "It enters an interaction, so these averages may hide differences. "
        tables = side_by_side(subject, keys("mean", factor) + keys("difference", factor), lead)
        yield from (replace(table, name=f"adjusted-means-{factor}") for table in tables)
    plotted = contrasts + [key for factor in factors for key in keys("difference", factor)]
    yield from forest(subject, plotted, _MOST_DERIVED_PANELS, "Contrasts and differences")
