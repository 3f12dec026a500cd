"""Posterior predictive checks: the response beside data replicated from each posterior."""

from collections.abc import Iterator

import numpy as np

from bothways.errors import listing
from bothways.report import canvas, check_wording, digits, tables
from bothways.report.criticism import plots
from bothways.report.subject import Subject
from bothways.report.view import Block, Cell, Figure, Panel, Paragraph, Span, code, line
from bothways.results import Fit
from bothways.results.criticism import SIGNIFICANCE, Feature, Replication

_MOST_PANELS = 3


def _replications(subject: Subject) -> list[tuple[Fit, Replication]]:
    return [(fit, fit.criticism.replication) for fit in subject.fits if fit.criticism and fit.criticism.replication]


def blocks(subject: Subject) -> Iterator[Block]:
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
    yield tables.table(line(caption), header, [rows, shares])
    if unlike := check_wording.unlike_replicates(subject):
        yield _advice(subject, unlike, found)
    if len(found[0][1].histogram) > 2 and not subject.design.response.classes:
        # Those that fail are the ones to see.
        shown = sorted(found, key=lambda pair: pair[0] not in unlike)[:_MOST_PANELS]
        caption = f"Counts of the observed response (dots), and the range that holds {subject.percent} of replicates."
        caption += " The end bins take in all that lies beyond them."
        if len(shown) < len(found):
            caption += f" {len(shown)} of the {len(found)} posteriors are drawn."
        yield Figure(line(caption), tuple(_histogram(subject, fit, own) for fit, own in shown), _MOST_PANELS)


def _observed(feature: Feature, features: tuple[Feature, ...]) -> str:
    sd = next((other.observed for other in features if other.name == "sd"), None)
    return digits.number(feature.observed, -3 if feature.name.startswith("share") else digits.place_of(sd))


def _share(feature: Feature, features: int) -> Cell:
    tail = SIGNIFICANCE / (2 * features)
    share = digits.number(feature.share_above, -2, thresholds=[tail, 1 - tail])
    return tables.numeric(share + ("*" if feature.failed else ""))


def _advice(subject: Subject, unlike: list[Fit], found: list[tuple[Fit, Replication]]) -> Paragraph:
    """The prior is to blame if another posterior passes, or if the level itself is missed."""
    names = list(dict.fromkeys(feature.name for _, own in found for feature in own.features if feature.failed))
    level = len(found[0][1].features) == 1 or "mean" in names or subject.design.response.classes
    stated = all(fit.prior and fit.prior.kind in ("given", "partly given") for fit in unlike)
    change = check_wording.other_family(subject)
    if stated and (level or len(unlike) < len(found)):
        change = line("a wider prior, or ", code("prior: auto"))
    words = [f"{name} value" if name in ("least", "greatest") else name for name in names]
    text = f"data from {listing(fit.label for fit in unlike)} do not match the observed {listing(words)}. Try "
    return Paragraph(line(Span("Replicates: ", "strong"), text, *change, "."), "warning")


def _histogram(subject: Subject, fit: Fit, replication: Replication) -> Panel:
    position, observed, lower, upper = np.array(
        [(b.position, b.observed, b.lower, b.upper) for b in replication.histogram]
    ).T
    half, label = (position[1] - position[0]) / 2, subject.design.response.label
    edges = np.r_[position - half, position[-1] + half]
    axes = plots.framed(edges, [0.0, *observed, *upper], label)
    axes.stairs(upper, edges, baseline=lower, fill=True, color=subject.colours[fit.label], alpha=0.4, linewidth=0)
    axes.plot(position, observed, "o", ms=3, mew=0, color=plots.INK)
    return Panel(line(subject.tag(fit)), canvas.to_svg(axes), f"Observed and replicated counts of {label}")
