"""Where a panel puts its shapes, read from the pixels that Typst draws."""

import numpy as np
import pypdfium2
import pytest
import typst

from bothways.report import canvas
from bothways.report.axes import Axes, steps

RED = "#ff0000"


@pytest.fixture
def axes():
    """Ten points to the unit, with a margin of twenty."""
    made = Axes(140, 140, (20, 20, 120, 120))
    made.x_limits = made.y_limits = 0, 10
    return made


def painted(axes, *points):
    source = b"#set page(width: auto, height: auto, margin: 0pt)\n#image(bytes(sys.inputs.svg), width: 140pt)"
    page = pypdfium2.PdfDocument(typst.compile(source, sys_inputs={"svg": axes.svg()}))[0]
    pixels = page.render(rev_byteorder=True).to_numpy()
    return [tuple(pixels[round(120 - 10 * y), round(20 + 10 * x), :3]) == (255, 0, 0) for x, y in points]


def test_a_missing_value_breaks_a_line(axes):
    axes.plot([0, 2, 4, 6, 8, 9, 10], [1, 3, None, 7, 9, np.inf, 9], color=RED, linewidth=4)
    assert painted(axes, (1, 2), (4, 5), (7, 8), (8, 9.8), (9, 9)) == [True, False, True, False, False]


def test_a_band_of_steps_keeps_each_height_and_stops_at_the_limits(axes):
    axes.fill_between(*steps([0, 4, 11.5], [1, 5, 5], [3, 1e300, 1e300]), color=RED)
    assert painted(axes, (3.5, 2), (4.5, 6), (9.5, 9.5)) == [True] * 3
    assert painted(axes, (3.5, 4), (4.5, 2), (11, 7), (7, 11)) == [False] * 4


@pytest.mark.parametrize("marker", "os<>x|_")
def test_a_marker_is_on_its_point_whenever_the_limits_are_set(axes, marker):
    axes.scatter([1e12 + 3, np.nan], [2, 5], marker, color=RED, size=10, edge=4)
    axes.x_limits, axes.y_limits = (1e12, 1e12 + 10), (10, 0)
    assert painted(axes, (3, 8), (3, 2), (4.2, 8), (1.8, 8)) == [True, False, False, False]


@pytest.mark.parametrize(
    ("limits", "labels"),
    [
        ((0, 1), "0.0 0.2 0.4 0.6 0.8 1.0"),
        ((0, 0.3), "0.0 0.1 0.2 0.3"),
        ((-13, 27), "−10 0 10 20"),
        ((1e9 + 0.1, 1e9 + 2.2), "1,000,000,000.5 1,000,000,001.0 1,000,000,001.5 1,000,000,002.0"),
    ],
)
def test_ticks_are_round_and_at_the_places_that_they_name(limits, labels):
    places, texts = canvas.ticks(limits)
    assert texts == labels.split()
    assert places == pytest.approx([float(text.replace(",", "").replace("−", "-")) for text in texts], abs=1e-6)
