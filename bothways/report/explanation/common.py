"""What the parts of the explanation share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from bothways.report import digits
from bothways.report.subject import Subject
from bothways.results import Fit
from bothways.results.explanation import Explanation

T = TypeVar("T")


def explained(subject: Subject) -> list[tuple[Fit, Explanation]]:
    return [(fit, fit.explanation) for fit in subject.fits if fit.explanation]


def largest(items: Sequence[T], size: Callable[[T], float], most: int) -> tuple[list[T], str]:
    """In their own order, and a sentence on any left out."""
    kept = sorted(sorted(range(len(items)), key=lambda index: -size(items[index]))[:most])
    cut = f" Only the {most} most marked of {len(items):,} are shown." if len(items) > most else ""
    return [items[index] for index in kept], cut


def signed(value: float | None, place: int | None, mcse: float = 0.0, limit: float | None = None) -> str:
    """`limit` is the size, in either direction, at which a verdict changes."""
    text = digits.number(value, place, mcse, thresholds=[] if limit is None else [-limit, limit])
    return "+" + text if value is not None and value > 0 and text.strip("0.") else text


def rough(value: float) -> str:
    """To three significant digits."""
    return digits.number(value, digits.place_of(value))
