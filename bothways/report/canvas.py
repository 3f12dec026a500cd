"""The frames and scales of small panels. Sizes are in inches."""

import math
from collections.abc import Callable, Sequence

from bothways.formula.dates import date_label
from bothways.report import digits
from bothways.report.axes import FONT_POINTS, Axes
from bothways.report.axes import GREY as GREY
from bothways.report.axes import Range as Range
from bothways.report.text import printable, text_width

PAGE_INCHES = 6.6
MARGIN = 0.16  # beside the axes
Marks = tuple[Sequence[float], Sequence[str]]
"""Positions on an axis, and their labels."""

_LABEL_POINTS, _UNTICKED_POINTS, _TITLE_POINTS = 4.5, 2, 5  # from the axis, or for a title from the panel's edge


def new_axes(width: float, height: float, left: float = MARGIN, bottom: float = 0.22) -> Axes:
    return Axes(72 * width, 72 * height, (72 * left, 72 * 0.06, 72 * (width - MARGIN), 72 * (height - bottom)))


def framed(
    size: tuple[float, float],
    span: Range,
    limits: Range,
    across: str = "",
    up: str = "",
    marks: Marks | None = None,
    is_date: bool = False,
) -> Axes:
    """With both scales, titled `across` and `up`. `marks` replace round numbers along `span`, turned if crowded."""
    width, height = size
    y_marks = ticks(limits)
    left = max(map(text_inches, y_marks[1]), default=0) + (0.27 if up else 0.12)
    bottom = 0.38 if across else 0.22
    room = width - left - MARGIN
    turned = False
    if marks is None:
        marks = ticks(span, room, date_label if is_date else None)
    elif (longest := max(map(text_inches, marks[1]), default=0)) > room / max(len(marks[1]), 1) - 0.04:
        turned = True
        height += longest
        bottom += longest - 0.08
    axes = new_axes(width, height, left, bottom)
    x_scale(axes, span, marks, shortened(across, round(15 * room)), turned)
    y_scale(axes, limits, y_marks, shortened(up, round(15 * (height - bottom))))
    return axes


def along(grid: Sequence[float], levels: Sequence[str]) -> tuple[Range, Marks | None]:
    """The span and marks of a predictor, which is a factor if it has `levels`."""
    if levels:
        return (-0.5, len(levels) - 0.5), (grid, [shortened(level, 12) for level in levels])
    return padded_range(grid, 0.03), None


def columns_for(panels: int) -> int:
    return 2 if panels in (1, 2, 4) else 3


def shortened(text: str, most: int) -> str:
    """For labels inside a panel; captions and tables have the whole text."""
    text = " ".join(printable(text).split())
    while text_inches(text) > most * text_inches("0"):
        text = text.removesuffix("…")[: min(len(text) - 2, most)] + "…"
    return text


def text_inches(text: str) -> float:
    return text_width(text) * FONT_POINTS / 72


def padded_range(values: Sequence[float], margin: float = 0.05) -> Range:
    low, high = min(values), max(values)
    pad = (high - low) * margin if high - low > 1e-15 * abs(high) else abs(high) * margin or 1.0
    return low - pad, high + pad


def ticks(
    limits: Range, inches: float | None = None, label: Callable[[float], str] | None = None
) -> tuple[list[float], list[str]]:
    """Round positions and their labels; few enough to fit side by side in `inches`."""
    low, high = limits
    origin = round(low, -math.ceil(math.log10(high - low)) - 1)  # multiples of a step lose digits far from zero
    for bins in (5, 4, 3, 2, 1):
        steps, place = _round_numbers(low - origin, high - origin, bins)
        positions = [origin + step for step in steps]
        texts = [label(at) if label else digits.number(at, place) for at in positions]
        if inches is None or sum(text_inches(text) + 0.12 for text in texts) <= inches:
            break
    if inches is not None and max(map(text_inches, texts), default=0) > 2 * MARGIN:
        # A long label at the very edge would be cut off.
        room = (max(map(text_inches, texts)) / 2 - MARGIN) / inches * (high - low)
        kept = [(at, text) for at, text in zip(positions, texts, strict=True) if low + room <= at <= high - room]
        middle = (low + high) / 2
        kept = kept or [(middle, label(middle) if label else digits.number(middle, place - 1))]
        positions, texts = [at for at, _ in kept], [text for _, text in kept]
    return positions, texts


def _round_numbers(low: float, high: float, bins: int) -> tuple[list[float], int]:
    """Multiples of 1, 2 or 5 times a power of ten, and that power. They part the range in at most `bins`, if any do."""
    least = (high - low) / bins * (1 - 1e-9)
    power = math.floor(math.log10(least))
    sizes = [(digit * 10.0**place, place) for place in (power - 1, power, power + 1) for digit in (1, 2, 5)]
    first = next(index for index, (size, _) in enumerate(sizes) if size >= least)
    for size, place in sizes[first::-1]:
        if multiples := range(math.ceil(low / size - 1e-9), math.floor(high / size + 1e-9) + 1):
            return [multiple * size for multiple in multiples], place
    raise AssertionError("a step within the range has a multiple in it")


def x_scale(axes: Axes, limits: Range, marks: Marks, title: str = "", turned: bool = False) -> None:
    axes.x_limits, axes.x_ticks = limits, marks[0]
    for at, text in zip(*marks, strict=True):
        if turned:
            axes.text(at, None, text, (0, -_LABEL_POINTS), ha="right", va="center", turned=True)
        else:
            axes.text(at, None, text, (0, -_LABEL_POINTS), ha="center", va="top")
    if title:
        left, _, right, bottom = axes.box
        offset = (right - left) / 2, bottom - axes.height + _TITLE_POINTS
        axes.text(None, None, title, offset, ha="center", va="bottom")


def y_scale(axes: Axes, limits: Range, marks: Marks, title: str = "", ticked: bool = True) -> None:
    axes.y_limits, axes.y_ticks = limits, marks[0] if ticked else ()
    for at, text in zip(*marks, strict=True):
        axes.text(
            None, at, text, (-_LABEL_POINTS if ticked else -_UNTICKED_POINTS, 0), ha="right", va="center_baseline"
        )
    if title:
        left, top, _, bottom = axes.box
        axes.text(None, None, title, (_TITLE_POINTS - left, (bottom - top) / 2), ha="center", va="top", turned=True)
