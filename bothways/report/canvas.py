"""Small matplotlib panels as SVG: the same bytes on every run, with text kept as text."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Transform, blended_transform_factory, offset_copy

from bothways.formula.dates import date_label
from bothways.report import digits
from bothways.report.text import printable, text_width

PAGE_INCHES = 6.6
_FONT_POINTS = 7.5
MARGIN = 0.16  # inches, beside the axes
GREY = "#8a8f98"
Range = tuple[float, float]
Marks = tuple[Sequence[float], Sequence[str]]
"""Positions on an axis, and their labels."""

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bothways",
    "text.parse_math": False,
    "font.family": ["DejaVu Sans"],
    "font.size": _FONT_POINTS,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.titley": 1.0,  # spares the search for a title's place
    "text.color": "#33373d",
    "lines.linewidth": 1.3,
    "lines.solid_capstyle": "butt",
}
_TICK_POINTS, _LABEL_POINTS, _TITLE_INCHES = 2.5, 4.5, 0.07
_axes: ContextVar[Axes] = ContextVar("axes")
_TAG = re.compile(r"<[^>]*\.\d{3}[^>]*>")
_LONG_NUMBER = re.compile(r"\d+\.\d{3,}")
_MARKS = re.compile(r'(?:<use [^>]* style="([^"]*)"/>\n)(?:<use [^>]* style="\1"/>\n)+')
_BARE_GROUP = re.compile(r"<g>\n(<(?:path [^>]*/|text [^>]*>[^<]*</text)>\n)</g>\n")
_NO_TURN = re.compile(r' transform="rotate\(-0 [^"<>]*"(?=>)')


@contextmanager
def house_style() -> Iterator[None]:
    """Ignores the user's matplotlibrc. Glyphs that matplotlib lacks are the viewer's to draw.

    Its panels are drawn in turn on one Axes, which takes longer to make than most of them take to draw.
    """
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        axes = Figure(frameon=False).add_axes((0, 0, 1, 1), autoscale_on=False)
        axes.patch.set_visible(False)
        axes.xaxis.set_visible(False)
        axes.yaxis.set_visible(False)
        token = _axes.set(axes)
        try:
            yield
        finally:
            _axes.reset(token)


def new_axes(width: float, height: float, left: float = MARGIN, bottom: float = 0.22) -> Axes:
    """Sizes in inches. Fixed margins are much faster than a layout engine. The previous panel is wiped."""
    axes, right, top = _axes.get(), MARGIN, 0.06
    for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.texts):
        artist.remove()
    axes.spines["left"].set_visible(True)
    _figure(axes).set_size_inches(width, height)
    axes.set_position((left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height))
    return axes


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


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def to_svg(axes: Axes) -> str:
    buffer = io.StringIO()
    FigureCanvasSVG(_figure(axes)).print_svg(buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _compact(buffer.getvalue()).replace("font-family: 'DejaVu Sans'", "font-family: 'DejaVu Sans', sans-serif")


def shortened(text: str, most: int) -> str:
    """For labels inside a panel; captions and tables have the whole text."""
    text = " ".join(printable(text).split())
    while text_inches(text) > most * text_inches("0"):
        text = text.removesuffix("…")[: min(len(text) - 2, most)] + "…"
    return text


def text_inches(text: str) -> float:
    return text_width(text) * _FONT_POINTS / 72


def padded_range(values: Sequence[float], margin: float = 0.05) -> Range:
    low, high = min(values), max(values)
    pad = (high - low) * margin if high - low > 1e-15 * abs(high) else abs(high) * margin or 1.0
    return low - pad, high + pad


def ticks(
    limits: Range, inches: float | None = None, label: Callable[[float], str] | None = None
) -> tuple[list[float], list[str]]:
    """Round positions and their labels; few enough to fit side by side in `inches`."""
    low, high = limits
    origin = round(low, -math.ceil(math.log10(high - low)) - 1)  # the locator gives up on a far origin
    for bins in (5, 4, 3, 2, 1):
        steps = MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low - origin, high - origin)
        place = math.floor(math.log10(steps[1] - steps[0]) + 1e-6)
        positions = [origin + step for step in steps if low <= origin + step <= high]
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


def x_scale(axes: Axes, limits: Range, marks: Marks, title: str = "", turned: bool = False) -> None:
    """Ticks are plain marks and text, as matplotlib's own cost five artists each."""
    axes.set_xlim(limits)
    along = axes.get_xaxis_transform()
    _tick_marks(axes, marks[0], [0] * len(marks[0]), TICKDOWN, along)
    below = offset_copy(along, _figure(axes), y=-_LABEL_POINTS, units="points")
    for at, text in zip(*marks, strict=True):
        axes.text(at, 0, text, transform=below, ha="center", va="top", rotation=90 if turned else 0)
    if title:
        edge = blended_transform_factory(axes.transAxes, _figure(axes).dpi_scale_trans)
        axes.text(0.5, _TITLE_INCHES, title, transform=edge, ha="center", va="bottom")


def y_scale(axes: Axes, limits: Range, marks: Marks, title: str = "", ticked: bool = True) -> None:
    axes.set_ylim(limits)
    along = axes.get_yaxis_transform()
    if ticked:
        _tick_marks(axes, [0] * len(marks[0]), marks[0], TICKLEFT, along)
    gap = _LABEL_POINTS if ticked else _LABEL_POINTS - _TICK_POINTS
    beside = offset_copy(along, _figure(axes), x=-gap, units="points")
    for at, text in zip(*marks, strict=True):
        axes.text(0, at, text, transform=beside, ha="right", va="center_baseline")
    if title:
        edge = blended_transform_factory(_figure(axes).dpi_scale_trans, axes.transAxes)
        axes.text(_TITLE_INCHES, 0.5, title, transform=edge, ha="left", va="center", rotation=90)


def _tick_marks(axes: Axes, x: Sequence[float], y: Sequence[float], marker: int, transform: Transform) -> None:
    style = {"linestyle": "", "marker": marker, "markersize": _TICK_POINTS, "markeredgewidth": 0.6, "color": GREY}
    axes.add_artist(Line2D(x, y, transform=transform, clip_on=False, **style))  # type: ignore[arg-type]


def _compact(svg: str) -> str:
    """In under half the bytes, and looking the same. Text holds no `<`, so only tags change."""
    svg = re.sub(r"\n +", "\n", re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))
    svg = _TAG.sub(_with_short_numbers, _NO_TURN.sub("", _BARE_GROUP.sub(r"\1", svg)))
    return _MARKS.sub(_styled_once, svg)


def _with_short_numbers(tag: re.Match[str]) -> str:
    """To a hundredth of a point."""
    return _LONG_NUMBER.sub(lambda number: f"{float(number[0]):.2f}", tag[0]).replace(" \n", "").replace("L ", "L")


def _styled_once(marks: re.Match[str]) -> str:
    style = f' style="{marks[1]}"'
    return f"<g{style}>\n{marks[0].replace(style, '')}</g>\n"
