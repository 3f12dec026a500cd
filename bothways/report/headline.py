"""What the opening says of the coefficients. A sentence speaks only for the fits that have the number in question."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bothways.design.coding import INTERCEPT
from bothways.errors import listing
from bothways.report import digits
from bothways.report.subject import Key, Subject, quantity, side
from bothways.results import Estimate

_CLOSE = 0.25  # standard errors
_MOST_NAMED = 5

Intervals = dict[Key, dict[str, Estimate]]
"""For each coefficient, the converged fits that give it an interval, by label."""


class _Group(NamedTuple):
    """Slopes that have an interval in exactly these fits."""

    labels: tuple[str, ...]
    keys: list[Key]


class _Gap(NamedTuple):
    size: float
    key: Key
    base: str
    label: str


def sentences(subject: Subject) -> Iterator[str]:
    intervals = {key: _with_interval(subject, key) for key in subject.coefficients}
    if not any(intervals.values()):
        yield "No fit gives an interval."
        return
    slopes = [key for key in intervals if key[2] != INTERCEPT] or list(intervals)
    groups = _groups(intervals, slopes)
    if groups:
        main, *others = groups
        yield from _signs(subject, intervals, main, len(slopes))
        yield from _lacking_fits(subject, main)
        for group in others:
            yield _in_fewer_fits(intervals, group)
    if lacking := [key for key in slopes if not intervals[key]]:
        yield f"No fit gives an interval for {_named(lacking)}."
    yield from _disputes(intervals, slopes)
    if groups:
        yield from _closeness(subject, intervals, groups[0])


def _with_interval(subject: Subject, key: Key) -> dict[str, Estimate]:
    converged = {fit.label for fit in subject.fits if fit.status == "ok"}
    return {label: e for label, e in subject.estimates[key].items() if label in converged and e.lower is not None}


def _groups(intervals: Intervals, slopes: list[Key]) -> list[_Group]:
    """The one with the most fits comes first."""
    keys: dict[tuple[str, ...], list[Key]] = {}
    for key in slopes:
        if intervals[key]:
            keys.setdefault(tuple(intervals[key]), []).append(key)
    return [_Group(labels, keys[labels]) for labels in sorted(keys, key=len, reverse=True)]


def _named(keys: Sequence[Key]) -> str:
    return listing(map(quantity, keys), most=_MOST_NAMED)


def _sides(found: dict[str, Estimate]) -> set[int]:
    return set(map(side, found.values()))


def _clear(intervals: Intervals, keys: list[Key]) -> list[Key]:
    return [key for key in keys if _sides(intervals[key]) in ({1}, {-1})]


def _strength(found: dict[str, Estimate]) -> float:
    """The least distance from zero, in standard errors."""
    return min((abs(e.estimate / e.sd) for e in found.values() if e.estimate is not None and e.sd), default=0.0)


def _scope(subject: Subject, labels: Sequence[str]) -> str:
    if len(labels) < len(subject.fits):
        return f" in {listing(labels)}"
    return " in every fit" if len(labels) > 1 else ""


def _signs(subject: Subject, intervals: Intervals, group: _Group, slope_count: int) -> Iterator[str]:
    """How many intervals exclude zero, and the slope furthest from it."""
    clear = _clear(intervals, group.keys)
    lead = max(clear or group.keys, key=lambda key: _strength(intervals[key]))
    size = _size(subject, intervals[lead])
    scope = _scope(subject, group.labels)
    if len(group.keys) == 1:
        yield f"The coefficient of {quantity(lead)} is {size}."
        shared_side, *other_sides = _sides(intervals[lead])
        if not other_sides:
            verb = {1: "lies above", -1: "lies below", 0: "includes"}[shared_side]
            yield f"Its interval {verb} zero{scope}."
        return
    if len(group.keys) == slope_count:
        yield f"Of the {slope_count:,} slopes, {_share(len(clear), slope_count)} zero{scope}."
    else:
        in_each = " in each of those fits" if len(group.labels) > 1 else ""
        yield f"Of the {slope_count:,} slopes, {len(group.keys):,} have an interval{scope}."
        yield f"For {len(clear) or 'none'} of them it excludes zero{in_each}."
    yield f"The {'clearest' if clear else 'strongest'} is {quantity(lead)}, at {size}."


def _share(clear: int, total: int) -> str:
    if clear == total:
        return "each has an interval that excludes"
    if clear > 1:
        return f"{clear:,} have intervals that exclude"
    return f"{clear or 'none'} has an interval that excludes"


def _size(subject: Subject, found: dict[str, Estimate]) -> str:
    """By the first fit that has an estimate. A posterior with heavy tails has an interval and no mean."""
    label = next((label for label, e in found.items() if e.estimate is not None), next(iter(found)))
    kind = next(fit.interval for fit in subject.fits if fit.label == label)
    text = subject.rounded(found[label])
    if found[label].estimate is None:
        return f"{text.lower} to {text.upper} by {label} ({subject.percent} {kind} interval)"
    return f"{text.estimate} by {label} ({subject.percent} {kind} interval {text.lower} to {text.upper})"


def _lacking_fits(subject: Subject, group: _Group) -> Iterator[str]:
    """A method that never gives intervals needs no mention, and a fit that did not converge has its own."""
    expected = [fit.label for fit in subject.fits if fit.interval and fit.status != "not_converged"]
    if lacking := [label for label in expected if label not in group.labels]:
        yield f"There is no interval for {_named(group.keys)} from {listing(lacking)}."


def _in_fewer_fits(intervals: Intervals, group: _Group) -> str:
    clear = _clear(intervals, group.keys)
    verb = "gives" if len(group.labels) == 1 else "give"
    text = f"For {_named(group.keys)}, only {listing(group.labels)} {verb} an interval"
    if not clear:
        return text + "."
    return text + (", which excludes zero." if clear == group.keys else f"; it excludes zero for {_named(clear)}.")


def _disputes(intervals: Intervals, slopes: list[Key]) -> Iterator[str]:
    sides = {key: _sides(intervals[key]) for key in slopes}
    opposed = [key for key in slopes if sides[key] >= {1, -1}]
    if opposed:
        yield f"The fits' intervals lie on opposite sides of zero for {_named(opposed)}."
    if disputed := [key for key in slopes if len(sides[key]) > 1 and key not in opposed]:
        yield f"The fits disagree on whether the interval excludes zero for {_named(disputed)}."


def _gaps(intervals: Intervals) -> Iterator[_Gap]:
    """Each fit's distance from the first that has a standard error, in those standard errors."""
    for key, found in intervals.items():
        estimates = {label: e.estimate for label, e in found.items() if e.estimate is not None}
        scales = {label: sd for label in estimates if (sd := found[label].sd)}
        base = next(iter(scales), None)
        for label, estimate in estimates.items():
            if base is not None and label != base:
                yield _Gap(abs(estimate - estimates[base]) / scales[base], key, base, label)


def _closeness(subject: Subject, intervals: Intervals, main: _Group) -> Iterator[str]:
    gaps = list(_gaps(intervals))
    widest = max(gaps, default=None)
    if widest is None:
        return
    if widest.size >= _CLOSE:
        size = digits.number(widest.size, -1, thresholds=[_CLOSE])
        yield (
            f"The fits differ most on {quantity(widest.key)}, "
            f"where {widest.label} is {size} standard errors from {widest.base}."
        )
        return
    base, *others = main.labels
    measured = {(gap.key, gap.label) for gap in gaps if gap.base == base}
    compared = [key for key in intervals if all((key, label) in measured for label in others)]
    if not others or set(compared).isdisjoint(main.keys):
        return
    whose = "" if len(main.labels) == len(subject.fits) else f" of {listing(main.labels)}"
    which = "" if len(compared) == len(intervals) else f" on {_named(compared)}"
    yield f"The estimates{whose} agree closely{which}: each is within a quarter of a standard error of that of {base}."
