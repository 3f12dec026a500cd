"""The sentences that open the report. Each follows from the numbers by the rule in its function."""

from collections.abc import Iterator

from bothways.data.coding import INTERCEPT
from bothways.errors import counted, listing
from bothways.records import Estimate, Fit
from bothways.report import criticism, digits, explanation
from bothways.report.parts.likelihood import model_name
from bothways.report.parts.published import verdict
from bothways.report.subject import Key, Subject, quantity
from bothways.report.view import Paragraph, Span, code, line

_CLOSE = 0.25  # standard errors


def findings(subject: Subject) -> tuple[Paragraph, ...]:
    """Fits that did not converge have no say."""
    design = subject.design
    fits = [fit for fit in subject.fits if fit.status == "ok"]
    intervals = {
        key: {
            fit.label: e
            for fit in fits
            if (e := found.get(fit.label)) and e.lower is not None and e.estimate is not None
        }
        for key, found in subject.estimates.items()
        if key[0] == "coefficient"
    }
    intervals = {key: found for key, found in intervals.items() if found}
    slopes = {key: found for key, found in intervals.items() if key[2] != INTERCEPT} or intervals
    dropped = design.profile.left_out.get("missing", 0)
    sentences = [
        f" to {counted(design.n, 'observation')}"
        + f" ({counted(dropped, 'incomplete row')} left out)" * bool(dropped)
        + "."
    ]
    sentences += [*_signs(subject, slopes, fits), *_largest_gap(intervals)] if slopes else ["No fit gives an interval."]
    sentences += filter(
        None, [*_selections(fits), *explanation.sentences(subject), verdict(subject), *criticism.sentences(subject)]
    )
    opening = line(
        Span(subject.name, "strong"), f" fits the {model_name(design)} model ", code(subject.analysis.formula)
    )
    return Paragraph(opening + line(" ".join(sentences))), *cautions(subject, prefix=True)


def cautions(subject: Subject, prefix: bool = False) -> Iterator[Paragraph]:
    """Each note once, with the fits it applies to."""
    owners: dict[str, list[Fit]] = {warning: [] for warning in subject.design.profile.warnings}
    for fit in subject.fits:
        for note in fit.notes:
            owners.setdefault(note, []).append(fit)
    for note, fits in owners.items():
        failed = any(fit.status == "not_converged" and fit.notes[0] == note for fit in fits)
        names = listing(fit.label for fit in fits)
        if prefix:
            names = subject.name + f" ({names})" * bool(names)
        yield Paragraph(line(Span(f"{names}: " * bool(names), "strong"), note), "failure" if failed else "warning")


def _selections(fits: list[Fit]) -> Iterator[str]:
    for fit in (fit for fit in fits if fit.method == "lasso"):
        slopes = [e.estimate for e in fit.estimates if e.role == "coefficient" and e.term != INTERCEPT]
        name = "The lasso" + f" ({fit.label})" * (fit.label != fit.method)
        yield f"{name} keeps {sum(slope != 0 for slope in slopes):,} of {counted(len(slopes), 'slope')}."


def _side(estimate: Estimate) -> int:
    return ((estimate.lower or 0) > 0) - ((estimate.upper or 0) < 0)


def _signs(subject: Subject, slopes: dict[Key, dict[str, Estimate]], fits: list[Fit]) -> Iterator[str]:
    """The coefficient furthest from zero in standard errors, and on which intervals the fits agree."""
    sides = {key: {_side(e) for e in found.values()} for key, found in slopes.items()}
    clear = [key for key in slopes if sides[key] in ({1}, {-1})]
    disputed = [key for key in slopes if len(sides[key]) > 1]
    lead = max(
        clear or slopes, key=lambda key: min(abs(e.estimate or 0) / (e.sd or 1e-300) for e in slopes[key].values())
    )
    label, e = next(iter(slopes[lead].items()))
    kind, place = next(fit.interval for fit in fits if fit.label == label), subject.place(e)
    value, lower, upper = (
        digits.number(v, place, error)
        for v, error in ((e.estimate, e.mcse), (e.lower, e.mcse_lower), (e.upper, e.mcse_upper))
    )
    size = f"{value} by {label} ({subject.percent} {kind} interval {lower} to {upper})"
    every = " in every fit" * (len({label for found in slopes.values() for label in found}) > 1)
    if len(slopes) == 1:
        side = "lies above" if sides[lead] == {1} else "lies below" if clear else "includes"
        yield f"The coefficient of {quantity(lead)} is {size}." + f" Its interval {side} zero{every}." * (not disputed)
    else:
        verb = "has an interval that excludes" if len(clear) in (0, 1, len(slopes)) else "have intervals that exclude"
        share = "each" if len(clear) == len(slopes) else len(clear) or "none"
        yield f"Of the {len(slopes):,} slopes, {share} {verb} zero{every}."
        yield f"The {'clearest' if clear else 'strongest'} is {quantity(lead)}, at {size}."
    if disputed:
        yield f"The fits disagree on whether the interval excludes zero for {listing(map(quantity, disputed), most=5)}."


def _largest_gap(intervals: dict[Key, dict[str, Estimate]]) -> Iterator[str]:
    """Each fit's distance from the first, in the first's standard errors."""
    gaps = []
    for key, found in intervals.items():
        (base, first), *others = found.items()
        gaps += [
            (abs((e.estimate or 0) - (first.estimate or 0)) / first.sd, key, base, label)
            for label, e in others
            if first.sd
        ]
    if gaps:
        gap, key, base, label = max(gaps)
        if gap < _CLOSE:
            yield f"The estimates agree closely: each is within a quarter of a standard error of that of {base}."
        else:
            yield f"The fits differ most on {quantity(key)}, where {label} is {gap:,.1f} standard errors from {base}."
