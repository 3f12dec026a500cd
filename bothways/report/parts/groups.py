"""A mixed model's variance components and group effects, and how far each effect is shrunk."""

from collections.abc import Iterator

import numpy as np

from bothways.design.records import Grouping
from bothways.errors import listing
from bothways.report import canvas
from bothways.report.parts import integration
from bothways.report.subject import Subject
from bothways.report.view import Block, Figure, Heading, Panel, Paragraph, line

_MOST_LEVELS = 30
_INTERVALS = {
    "profile": (
        "In {}, the intervals of standard deviations and correlations are profile-likelihood intervals. "
        "One that starts at zero means that the data allow no such variation at all."
    ),
    "Wald": (
        "In {}, the model is too large to profile, so standard deviations and correlations have Wald intervals, on the "
        "log, logit or Fisher's z scale. They are too narrow for a grouping with few levels, and do not exist for an "
        "estimate of zero or a correlation of ±1."
    ),
}


def variances(subject: Subject) -> Iterator[Block]:
    """How to read the intervals of the variance components, and the intraclass correlations."""
    sentences = list(integration.sentences(subject))
    for method, words in _INTERVALS.items():
        if labels := [fit.label for fit in subject.fits if fit.variance_intervals == method]:
            sentences.append(words.format(listing(labels)))
    if any(role == "derived" and term.startswith("icc(") for role, _, term in subject.estimates):
        sentences.append(
            "A grouping's intraclass correlation is its variance as a share of all groupings' and the errors' together."
        )
        if variance := subject.design.distribution.latent_variance:
            sentences.append(
                f"It is on the latent scale, where the response is a continuous one cut at thresholds, and the link "
                f"fixes the errors' variance at {variance:.3g}."
            )
    if sentences:
        yield Heading("Variance components")
        yield Paragraph(line(" ".join(sentences)))


def blocks(subject: Subject) -> Iterator[Block]:
    fits = [fit for fit in subject.fits if any(estimate.role == "group" for estimate in fit.estimates)]
    if not fits:
        return
    source = next((fit for fit in fits if fit.unpooled), None)
    terms = (estimate.term for estimate in source.estimates if estimate.role == "group") if source else ()
    unpooled = dict(zip(terms, source.unpooled if source else (), strict=True))
    groupings = subject.design.groupings
    caption = f"Each group's deviation from the population, with its {subject.percent} interval."
    if scale := subject.design.distribution.link.scale:
        caption += f" It is on the {scale} scale."
    if unpooled:
        caption += " A cross marks what the group's own rows say; the model shrinks that towards zero."
    if any(len(grouping.levels) > _MOST_LEVELS for grouping in groupings):
        caption += f" At most {_MOST_LEVELS} groups are drawn, spread evenly by rank; estimates.csv has all."
    yield Heading("Group effects")
    panels = (_panel(subject, grouping, effect, unpooled) for grouping in groupings for effect in grouping.effects)
    yield Figure(line(caption), tuple(panels), 2, subject.legend(fits))


def _panel(subject: Subject, grouping: Grouping, effect: str, unpooled: dict[str, float | None]) -> Panel:
    name = f"{effect}|{grouping.name}"
    found = {level: subject.estimates["group", "", f"{name}[{level}]"] for level in grouping.levels}
    ranked = sorted(found, key=lambda level: next(iter(found[level].values())).estimate or 0.0)
    shown = [ranked[i] for i in np.unique(np.linspace(0, len(ranked) - 1, _MOST_LEVELS).round().astype(int))]
    labels, fits = [canvas.shortened(level, 12) for level in shown], list(found[shown[0]])
    width, left = canvas.PAGE_INCHES / 2, max(map(canvas.text_inches, labels)) + 0.1
    axes = canvas.new_axes(width, 0.35 + max(0.14, 0.06 * len(fits) + 0.04) * len(shown), left)
    axes.axvline(0, color=canvas.GREY, linewidth=0.6, dashes=(3, 2))
    own = np.array([unpooled.get(f"{name}[{level}]") for level in shown], dtype=float)
    axes.scatter(own, range(len(shown)), "x", size=3.5, edge=0.8, color="#33373d", zorder=3)
    ends = [0.0, *own[np.isfinite(own)]]
    for index, label in enumerate(fits):
        values = np.array([[(e := found[level][label]).lower, e.estimate, e.upper] for level in shown], dtype=float)
        rows = np.arange(len(shown)) + 0.7 * ((len(fits) - 1) / 2 - index) / len(fits)
        axes.hlines(rows, values[:, 0], values[:, 2], color=subject.colours[label], linewidth=0.9)
        axes.scatter(values[:, 1], rows, size=2.6, edge=0, color=subject.colours[label])
        ends += [*values[np.isfinite(values)]]
    limits = canvas.padded_range(ends)
    canvas.x_scale(axes, limits, canvas.ticks(limits, width - left - canvas.MARGIN))
    canvas.y_scale(axes, (-0.7, len(shown) - 0.3), (range(len(shown)), labels), ticked=False)
    return Panel(line(name), axes.svg(), f"Group effects for {name}")
