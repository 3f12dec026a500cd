"""The workflow's jobs as a figure. It is plain SVG, so that rendering a report needs no plotting library."""

from collections.abc import Mapping
from html import escape

from bothways.errors import counted
from bothways.report.text import printable, text_width
from bothways.report.view import Figure, Panel, line

_MOST_LANES, _MOST_EMS = 8, 11
_WIDTH, _LANE, _BOX_WIDTH, _BOX_HEIGHT, _NAME_END, _FIRST_BOX, _STEP = 475, 24, 54, 16, 92, 98, 76
_INK, _GREY = "#33373d", "#8a8f98"


def workflow_figure(fits: Mapping[str, int], simulates: bool = False, imputes: bool = False) -> Figure:
    """`fits` counts the fits of each analysis."""
    lanes = [(_shortened(name), count) for name, count in fits.items()]
    if len(lanes) > _MOST_LANES:
        rest = lanes[_MOST_LANES - 1 :]
        lanes[_MOST_LANES - 1 :] = [(f"{len(rest):,} more", sum(count for _, count in rest))]
    height = _LANE * len(lanes)
    shapes = [_box(3, height / 2, "render"), _arrow(3, height / 2, height / 2), _box(4, height / 2, "publish")]
    for index, (name, count) in enumerate(lanes):
        y = _LANE * (index + 0.5)
        shapes.append(_text(_NAME_END, y, name, "end"))
        for column, label in enumerate(("prepare", counted(count, "fit"), "section")):
            shapes += [_box(column, y, label), _arrow(column, y, height / 2 if column == 2 else y)]
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}pt" height="{height}pt" '
        f'viewBox="0 0 {_WIDTH} {height}">{"".join(shapes)}</svg>'
    )
    caption = "The workflow. Each analysis turns its data into one design, fits it, and describes the fits."
    if imputes:
        caption += " Each imputation is a job of its own, between prepare and the fits."
    if simulates:
        caption += " A simulation runs between the fits and the section, in batches."
    return Figure(line(caption), (Panel((), svg, "Prepare, fit and section for each analysis, then one report"),), 1)


def _shortened(name: str) -> str:
    name = " ".join(printable(name).split())
    if text_width(name) <= _MOST_EMS:
        return name
    while text_width(f"{name}…") > _MOST_EMS:
        name = name[:-1]
    return f"{name}…"


def _text(x: float, y: float, text: str, anchor: str) -> str:
    font = 'font-family="\'DejaVu Sans\', sans-serif" font-size="7.5"'
    return f'<text x="{x:g}" y="{y + 2.6:g}" text-anchor="{anchor}" {font} style="fill: {_INK}">{escape(text)}</text>'


def _box(column: int, y: float, label: str) -> str:
    x = _FIRST_BOX + column * _STEP
    place = f'x="{x}" y="{y - _BOX_HEIGHT / 2:g}" width="{_BOX_WIDTH}" height="{_BOX_HEIGHT}" rx="3"'
    return f'<rect {place} style="fill: #f4f5f7; stroke: {_GREY}" stroke-width="0.6"/>' + _text(
        x + _BOX_WIDTH / 2, y, label, "middle"
    )


def _arrow(column: int, start: float, end: float) -> str:
    """From a box to one in the next column."""
    x, gap = _FIRST_BOX + column * _STEP + _BOX_WIDTH, _STEP - _BOX_WIDTH
    path = f"M{x} {start:g}h{gap / 2:g}V{end:g}h{gap / 2:g}m-4 -2.5l4 2.5l-4 2.5"
    return f'<path d="{path}" style="fill: none; stroke: {_GREY}" stroke-width="0.8"/>'
