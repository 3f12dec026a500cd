"""The data beside what the model expects: plots of the residuals, and data replicated from each posterior."""

from collections.abc import Iterator, Sequence

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.report import canvas, check_wording, digits, tables
from bothways.report.axes import Axes, steps
from bothways.report.subject import Subject
from bothways.report.view import Block, Cell, Figure, Panel, Paragraph, line
from bothways.results import Fit
from bothways.results.criticism import SIGNIFICANCE, CalibrationBin, Diagnosis, EffectQuantiles, Feature, Replication

_INK = "#33373d"
_SIZE = (canvas.PAGE_INCHES / 3, 1.75)
_LABELLED = 2
_MOST_PANELS = 3


def residuals(subject: Subject, diagnosis: Diagnosis) -> Iterator[Block]:
    points, design = diagnosis.points, subject.design
    if not points:
        return
    table = np.array([(p.fitted, p.residual, p.normal_score, p.leverage, p.cook) for p in points], float)
    fitted, residual, score, leverage, cook = table.T
    rows = [point.row for point in points]
    panels = [
        _residuals(subject, fitted, residual),
        _quantiles(score, residual),
    ]
    is_drawn = bool(design.groupings) and not design.outline.has("normal errors")
    if not is_drawn:
        panels.append(_influence(leverage, residual, cook, rows))
    panels += [_effect_quantiles(own) for own in diagnosis.group_effects[:_MOST_PANELS]]
    outcomes = dict.fromkeys(found.outcome for found in diagnosis.calibration)
    panels += [_calibration([b for b in diagnosis.calibration if b.outcome == name]) for name in outcomes]
    caption = (
        f"{_kind_of_residuals(design)} of {diagnosis.source}. If the model is right they "
        "are standard normal: a level band against the fitted values, and on the Q-Q plot's line."
    )
    if is_drawn:
        caption += (
            " They are given one random draw of the group effects from their distribution given the data. Unlike "
            "the effects' estimates, such a draw is normal if the model is right."
        )
    if np.isfinite(cook).any():
        caption += " Numbers mark the used rows with the greatest Cook's distance."
    if outcomes:
        caption += f" Calibration sets each bin's observed share, with its {subject.percent} interval, "
        caption += "against the predicted probability."
    if len(outcomes) < len(design.response.classes):
        caption += f" Only the first {len(outcomes)} classes are drawn."
    if len(points) < design.n:
        caption += f" {len(points):,} of the {design.n:,.0f} observations are drawn, the most extreme among them."
    yield Figure(line(caption), tuple(panels), 3, name="residuals")


def _kind_of_residuals(design: Design) -> str:
    if not design.outline.has("normal errors"):
        return "Randomised quantile residuals" if design.discrete else "Quantile residuals"
    if design.visits:
        return "Normalised residuals, each given its unit's earlier ones,"
    if design.ar:
        return "Standardised innovations"
    return "Standardised residuals, given the group effects," if design.groupings else "Standardised residuals"


def _framed(x: Sequence[float] | Floats, y: Sequence[float] | Floats, across: str) -> Axes:
    """Axes that hold these values."""
    return canvas.framed(_SIZE, canvas.padded_range(list(x), 0.07), canvas.padded_range(list(y), 0.07), across)


def _dots(axes: Axes, x: Floats, y: Floats) -> None:
    axes.scatter(x, y, size=2.6 if len(x) < 150 else 2, edge=0, color=_INK, alpha=0.65)


def _guide(axes: Axes, x: Sequence[float], y: Sequence[float]) -> None:
    axes.plot(x, y, color=canvas.GREY, linewidth=0.7, dashes=(3, 2))


def _residuals(subject: Subject, fitted: Floats, residual: Floats) -> Panel:
    classes = subject.design.response.classes
    # Fitted values that differ only by rounding would give a scale of noise.
    span = fitted if np.ptp(fitted) > 1e-14 * np.abs(fitted).max() else fitted[:1]
    axes = _framed(span, [*residual, -2, 2], f"P({classes[0]})" if classes else "fitted value")
    _guide(axes, axes.x_limits, (0, 0))
    _dots(axes, fitted, residual)
    return Panel(line("Residuals"), axes.svg(), "Residuals against fitted values")


def _quantiles(score: Floats, residual: Floats) -> Panel:
    axes = _framed(score, [*residual, -2, 2], "normal quantile")
    _guide(axes, axes.x_limits, axes.x_limits)
    _dots(axes, score, residual)
    return Panel(line("Q-Q"), axes.svg(), "Sorted residuals against normal quantiles")


def _effect_quantiles(found: EffectQuantiles) -> Panel:
    drawing = _quantiles(np.array(found.normal_scores), np.array(found.values))
    description = f"Sorted group effects for {found.name}, over their SD, against normal quantiles"
    return Panel(line(f"Q-Q of {canvas.shortened(found.name, 22)}"), drawing.svg, description)


def _influence(leverage: Floats, residual: Floats, cook: Floats, rows: list[int]) -> Panel:
    axes = _framed([0.0, *leverage], [*residual, -2, 2], "leverage")
    _guide(axes, axes.x_limits, (0, 0))
    _dots(axes, leverage, residual)
    places = {rows[at]: at for at in np.argsort(-cook, kind="stable") if np.isfinite(cook[at])}
    for row, at in list(places.items())[:_LABELLED]:
        is_far = leverage[at] > leverage.max() / 2
        point, offset = (leverage[at], residual[at]), (-3 if is_far else 3, 0)
        axes.text(*point, str(row), offset, ha="right" if is_far else "left", va="center", color="#d55e00")
    return Panel(line("Influence"), axes.svg(), "Residuals against leverage")


def _calibration(bins: list[CalibrationBin]) -> Panel:
    predicted, observed, lower, upper = np.array([(b.predicted, b.observed, b.lower, b.upper) for b in bins]).T
    ends = [0.0, max(predicted.max(), upper.max())]
    axes = _framed(ends, ends, "predicted probability")
    _guide(axes, ends, ends)
    axes.vlines(predicted, lower, upper, color=canvas.GREY, linewidth=0.8)
    axes.scatter(predicted, observed, size=3.5, edge=0, color=_INK)
    title = f"Calibration: {bins[0].outcome}" if bins[0].outcome else "Calibration"
    return Panel(line(title), axes.svg(), "Observed shares against predicted probabilities")


def _replications(subject: Subject) -> list[tuple[Fit, Replication]]:
    return [(fit, fit.criticism.replication) for fit in subject.fits if fit.criticism and fit.criticism.replication]


def replicates(subject: Subject) -> Iterator[Block]:
    for reason in dict.fromkeys(fit.criticism.no_replication for fit in subject.fits if fit.criticism):
        if reason:
            yield Paragraph(line(f"There is no posterior predictive check, as {reason}."))
    found = _replications(subject)
    if not found:
        return
    features = found[0][1].features
    rows = [(Cell("observed"), *(tables.numeric(_observed(feature, features)) for feature in features))]
    shares = [
        (subject.cell(fit), *(_share(feature, len(own.features)) for feature in own.features)) for fit, own in found
    ]
    caption = (
        f"Posterior predictive check: summaries of {subject.design.response.label}, and the share of "
        f"about {round(min(own.count for _, own in found), -2):,} replicated data sets with a greater value. "
        "Shares near 0 or 1 mean that the model seldom produces such data; a star marks a failure."
    )
    if subject.design.groupings:
        caption += " Every replicate has new group effects."
    if len(features) < len(subject.design.response.classes):
        caption += f" Only the first {len(features)} classes are checked."
    header = tables.headings("", *(canvas.shortened(feature.name, 22) for feature in features))
    yield tables.table(line(caption), header, [rows, shares], name="posterior-predictive")
    unlike = check_wording.unlike_replicates(subject)
    if len(found[0][1].histogram) > 2 and not subject.design.response.classes:
        # Those that fail are the ones to see.
        shown = sorted(found, key=lambda pair: pair[0] not in unlike)[:_MOST_PANELS]
        caption = f"Counts of the observed response (dots), and the range that holds {subject.percent} of replicates."
        caption += " The end bins take in all that lies beyond them."
        if len(shown) < len(found):
            caption += f" {len(shown)} of the {len(found)} posteriors are drawn."
        yield Figure(
            line(caption),
            tuple(_histogram(subject, fit, own) for fit, own in shown),
            _MOST_PANELS,
            name="posterior-predictive",
        )


def _observed(feature: Feature, features: tuple[Feature, ...]) -> str:
    sd = next((other.observed for other in features if other.name == "sd"), None)
    return digits.number(feature.observed, -3 if feature.name.startswith("share") else digits.place_of(sd))


def _share(feature: Feature, features: int) -> Cell:
    tail = SIGNIFICANCE / (2 * features)
    share = digits.number(feature.share_above, -2, thresholds=[tail, 1 - tail])
    return tables.numeric(share + ("*" if feature.failed else ""))


def _histogram(subject: Subject, fit: Fit, replication: Replication) -> Panel:
    position, observed, lower, upper = np.array(
        [(b.position, b.observed, b.lower, b.upper) for b in replication.histogram]
    ).T
    half, label = (position[1] - position[0]) / 2, subject.design.response.label
    edges = np.r_[position - half, position[-1] + half]
    axes = _framed(edges, [0.0, *observed, *upper], label)
    corners = steps(edges, np.r_[lower, lower[-1]], np.r_[upper, upper[-1]])
    axes.fill_between(*corners, color=subject.colours[fit.label], alpha=0.4)
    axes.scatter(position, observed, size=3, edge=0, color=_INK)
    return Panel(line(subject.tag(fit)), axes.svg(), f"Observed and replicated counts of {label}")
