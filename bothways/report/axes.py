"""A panel's shapes and text, written as SVG. The methods take their names and defaults from matplotlib's.

Data are placed only at the end, so the limits may be set after the shapes. A value that is not finite leaves a gap.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import Literal, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from bothways.arrays import Floats
from bothways.report.text import printable

FONT_POINTS = 7.5
GREY = "#8a8f98"
Range = tuple[float, float]
_Values = TypeVar("_Values", float, Floats)

_AREAS, _LINES = 1, 2  # the order in which they are drawn
_FAR = 30_000  # points. Viewers fail on coordinates much further outside the panel.
_TICK_POINTS = 2.5
# From the marker's centre, with r for half its size and d for all of it.
_MARKERS = {
    "s": "m-{r}-{r}h{d}v{d}h-{d}z",
    "<": "m-{r} 0l{d}-{r}v{d}z",
    ">": "m{r} 0l-{d}-{r}v{d}z",
    "x": "m-{r}-{r}l{d} {d}m0-{d}l-{d} {d}",
    "|": "m0-{r}v{d}",
    "_": "m-{r} 0h{d}",
}
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_BASELINES = {"top": 0.76, "center_baseline": 0.38, "center": 0.26, "bottom": -0.24}  # ems below the point


class Axes:
    """Sizes are in points. `box` has the left, top, right and bottom of the area that the limits span."""

    def __init__(self, width: float, height: float, box: tuple[float, float, float, float]) -> None:
        self.width, self.height, self.box = width, height, box
        self.x_limits: Range = (0.0, 1.0)
        self.y_limits: Range = (0.0, 1.0)
        self.x_ticks: Sequence[float] = ()
        self.y_ticks: Sequence[float] = ()
        self.has_y_axis = True
        self._shapes: list[tuple[float, Callable[[], str]]] = []
        self._texts: list[Callable[[], str]] = []

    def plot(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        color: str,
        linewidth: float = 1.3,
        dashes: Sequence[float] = (),
        alpha: float = 1,
    ) -> None:
        """A line. Dashes and gaps are in widths of the line."""
        self._shapes.append((_LINES, lambda: self._joined(x, y, _line(color, linewidth, dashes, alpha))))

    def scatter(
        self,
        x: ArrayLike,
        y: ArrayLike,
        marker: str = "o",
        *,
        color: str,
        size: float,
        edge: float = 1,
        alpha: float = 1,
        zorder: float = _LINES,
    ) -> None:
        """`edge` is the width of the marker's outline, or of its strokes."""

        def drawn() -> str:
            points = self._placed(x, y)
            points = points[np.isfinite(points).all(axis=1)]
            if marker == "o":  # each on its own, so that a crowd is darker; moved copies pack well in a PDF
                circles = _filled(f'<circle r="{(size + edge) / 2:g}" transform="translate(%.2f %.2f)"/>', points)
                return f'<g style="{_fill(color, alpha)}">{circles}</g>\n'
            shape = "M%.2f %.2f" + _MARKERS[marker].format(r=f"{size / 2:g}", d=f"{size:g}")
            style = f"{_fill(color, alpha)}; {_stroke(color, edge, alpha)}; stroke-linejoin: miter"
            return _path(_filled(shape, points), style)

        self._shapes.append((zorder, drawn))

    def vlines(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, *, color: str, linewidth: float, alpha: float = 1
    ) -> None:
        x, low, high = np.broadcast_arrays(x, low, high)
        self.plot(_apart(x, x), _apart(low, high), color=color, linewidth=linewidth, alpha=alpha)

    def hlines(self, y: ArrayLike, low: ArrayLike, high: ArrayLike, *, color: str, linewidth: float) -> None:
        self.plot(_apart(low, high), _apart(y, y), color=color, linewidth=linewidth)

    def axvline(self, x: float, *, color: str, linewidth: float, dashes: Sequence[float] = ()) -> None:
        style = _line(color, linewidth, dashes)
        self._shapes.append((_LINES, lambda: self._joined([x, x], self.y_limits, style)))

    def fill_between(
        self,
        x: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        *,
        color: str,
        alpha: float = 1,
        edgecolor: str = "",
        linewidth: float = 0,
    ) -> None:
        style = _fill(color, alpha) + (f"; {_stroke(edgecolor or color, linewidth, alpha)}" if linewidth else "")

        def drawn() -> str:
            runs = _runs(np.hstack([self._placed(x, low), self._placed(x, high)]))
            return _path("".join(_through(np.vstack([run[:, :2], run[::-1, 2:]])) + "z" for run in runs), style)

        self._shapes.append((_AREAS, drawn))

    def text(
        self,
        x: float | None,
        y: float | None,
        text: str,
        offset: tuple[float, float] = (0, 0),
        *,
        ha: Literal["left", "center", "right"] = "left",
        va: Literal["top", "center_baseline", "center", "bottom"],
        turned: bool = False,
        color: str = "",
        size: float = FONT_POINTS,
        bold: bool = False,
    ) -> None:
        """None is at the other axis. `offset` is right and up. Turned text reads upwards; `ha` and `va` turn too."""
        styles = [f"fill: {color}"] * bool(color) + ["font-weight: 700"] * bold
        styles += [f"font-size: {size:g}px"] * (size != FONT_POINTS)
        style = f' style="{"; ".join(styles)}"' if styles else ""

        def drawn() -> str:
            across = (self.box[0] if x is None else self._across(x)) + offset[0]
            down = (self.box[3] if y is None else self._down(y)) - offset[1]
            if not math.isfinite(across + down):
                return ""
            if turned:
                place = f'transform="translate({across + size * _BASELINES[va]:.2f} {down:.2f}) rotate(-90)"'
            else:
                place = f'x="{across:.2f}" y="{down + size * _BASELINES[va]:.2f}"'
            return f'<text {place} text-anchor="{_ANCHORS[ha]}"{style}>{escape(printable(text), quote=False)}</text>\n'

        self._texts.append(drawn)

    def svg(self) -> str:
        left, top, right, bottom = self.box
        area = f'<rect x="{left:.2f}" y="{top:.2f}" width="{right - left:.2f}" height="{bottom - top:.2f}"/>'
        name = f"c{crc32(area.encode()):08x}"  # where panels meet in a notebook, equal ids are then equal areas
        shapes = "".join(drawn() for _, drawn in sorted(self._shapes, key=lambda shape: shape[0]))
        frame = f"M{left:.2f} {top:.2f}V{bottom:.2f}" if self.has_y_axis else f"M{left:.2f} {bottom:.2f}"
        frame += f"H{right:.2f}"
        frame += "".join(f"M{self._across(at):.2f} {bottom:.2f}v{_TICK_POINTS}" for at in self.x_ticks)
        frame += "".join(f"M{left:.2f} {self._down(at):.2f}h-{_TICK_POINTS}" for at in self.y_ticks)
        width, height = f"{self.width:.5g}", f"{self.height:.5g}"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}">\n<defs><clipPath id="{name}">{area}</clipPath></defs>\n'
            f'<g clip-path="url(#{name})" stroke-linejoin="round">\n{shapes}</g>\n'
            + _path(frame, _line(GREY, 0.6))
            + f"<g style=\"font-size: {FONT_POINTS}px; font-family: 'DejaVu Sans', sans-serif; fill: #33373d\">\n"
            + "".join(drawn() for drawn in self._texts)
            + "</g>\n</svg>\n"
        )

    def _joined(self, x: ArrayLike, y: ArrayLike, style: str) -> str:
        return _path("".join(map(_through, _runs(self._placed(x, y)))), style)

    def _across(self, x: _Values) -> _Values:
        (low, high), (left, _, right, _) = self.x_limits, self.box
        return left + (x - low) / (high - low) * (right - left)

    def _down(self, y: _Values) -> _Values:
        (low, high), (_, top, _, bottom) = self.y_limits, self.box
        return bottom + (y - low) / (high - low) * (top - bottom)

    def _placed(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """A row for each point."""
        with np.errstate(over="ignore", invalid="ignore"):
            points = np.column_stack([self._across(np.asarray(x, float)), self._down(np.asarray(y, float))])
        return np.where(np.isfinite(points), points.clip(-_FAR, _FAR), np.nan)


def steps(x: ArrayLike, *heights: ArrayLike) -> tuple[Floats, ...]:
    """The corners of curves that keep each height until the next x."""
    return np.repeat(x, 2)[1:], *(np.repeat(own, 2)[:-1] for own in heights)


def _apart(starts: ArrayLike, ends: ArrayLike) -> Floats:
    return np.column_stack([starts, ends, np.full(np.size(starts), np.nan)]).ravel()


def _runs(rows: Floats) -> Iterator[Floats]:
    """Between the rows that have a gap."""
    start = 0
    for end in (*np.flatnonzero(np.isnan(rows).any(axis=1)).tolist(), len(rows)):
        if end > start:
            yield rows[start:end]
        start = end + 1


def _through(points: Floats) -> str:
    return "M" + _filled(" %.2f %.2f", points)[1:]


def _filled(template: str, points: Floats) -> str:
    return template * len(points) % tuple(points.ravel().tolist())


def _path(outline: str, style: str) -> str:
    return f'<path d="{outline}" style="{style}"/>\n' if outline else ""


def _fill(color: str, alpha: float) -> str:
    return f"fill: {color}" + (f"; fill-opacity: {alpha:.3g}" if alpha != 1 else "")


def _line(color: str, width: float, dashes: Sequence[float] = (), alpha: float = 1) -> str:
    pattern = ",".join(f"{width * dash:.3g}" for dash in dashes)
    return f"fill: none; {_stroke(color, width, alpha)}" + (f"; stroke-dasharray: {pattern}" if pattern else "")


def _stroke(color: str, width: float, alpha: float = 1) -> str:
    return f"stroke: {color}; stroke-width: {width:.3g}" + (f"; stroke-opacity: {alpha:.3g}" if alpha != 1 else "")
