"""Small matplotlib panels as SVG: the same bytes on every run, with text kept as text."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bothways.report import digits
from bothways.report.text import printable

PAGE_INCHES = 6.6
CHARACTER_INCHES = 0.066
GREY = "#8a8f98"

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bothways",
    "text.parse_math": False,
    "font.family": ["DejaVu Sans"],
    "font.size": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": "#33373d",
    "lines.linewidth": 1.3,
    "lines.solid_capstyle": "butt",
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": "#33373d" for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.pad": 2 for axis in "xy"},
}


@contextmanager
def house_style() -> Iterator[None]:
    """Ignores the user's matplotlibrc. Glyphs that matplotlib lacks are the viewer's to draw."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(width: float, height: float, left: float = 0.16, bottom: float = 0.22) -> Axes:
    """Sizes in inches. Fixed margins are much faster than a layout engine."""
    right, top = 0.16, 0.06
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    return Figure((width, height), frameon=False).add_axes(box, frame_on=True, facecolor="none")


def to_svg(axes: Axes) -> str:
    figure, buffer = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    FigureCanvasSVG(figure).print_svg(buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = buffer.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"\n +", "\n", svg).replace("font-family: 'DejaVu Sans'", "font-family: 'DejaVu Sans', sans-serif")


def shortened(text: str, most: int) -> str:
    """For labels inside a panel; captions and tables have the whole text."""
    text = " ".join(printable(text).split())
    while text_inches(text) > most * CHARACTER_INCHES:
        text = text.removesuffix("…")[: min(len(text) - 2, most)] + "…"
    return text


def text_inches(text: str) -> float:
    wide = sum(0.6 for character in text if character >= "\u2e80" or character in "MW")
    return (len(text) + wide) * CHARACTER_INCHES


def padded_range(values: Sequence[float], margin: float = 0.05) -> tuple[float, float]:
    low, high = min(values), max(values)
    pad = (high - low) * margin if high - low > 1e-15 * abs(high) else abs(high) * margin or 1.0
    return low - pad, high + pad


def ticks(
    limits: tuple[float, float], inches: float | None = None, label: Callable[[float], str] | None = None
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
    if inches is not None and max(map(text_inches, texts), default=0) > 0.45:
        # A long label at the very edge would be cut off.
        room = (max(map(text_inches, texts)) / 2 - 0.16) / inches * (high - low)
        kept = [(at, text) for at, text in zip(positions, texts, strict=True) if low + room <= at <= high - room]
        middle = (low + high) / 2
        kept = kept or [(middle, label(middle) if label else digits.number(middle, place - 1))]
        positions, texts = [at for at, _ in kept], [text for _, text in kept]
    return positions, texts


def set_scale(axis: Axis, limits: tuple[float, float], marks: tuple[Sequence[float], Sequence[str]]) -> None:
    axis.set_ticks(marks[0], marks[1])
    axis.axes.set(**{f"{axis.axis_name}lim": limits})  # type: ignore[attr-defined]
