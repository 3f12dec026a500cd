"""The page's colours on a dark screen. Figures are drawn once, for white paper, and each colour gets a stand-in."""

import re
from collections.abc import Sequence

BACKGROUND, INK = "#15171b", "#e4e6ea"
_LEAST_CONTRAST = 4.5  # what WCAG asks of text
_GREY_SPREAD = 0.1  # between a grey's strongest and weakest channel
_STYLE = re.compile(r'<[^>]* style="[^>]*#[^>]*>')  # text holds no `<`, so only tags match
_PAINT = re.compile(r"(?<=fill: )#[0-9a-f]{6}\b|(?<=stroke: )#[0-9a-f]{6}\b")

Channels = tuple[float, ...]


class Palette:
    """Notes the colours that a page uses."""

    def __init__(self) -> None:
        self.used: set[str] = set()

    def themed(self, colour: str) -> str:
        """A CSS value that is this colour unless `dark_rule` applies."""
        self.used.add(colour)
        return f"var(--c{colour[1:]},{colour})"

    def themed_svg(self, svg: str) -> str:
        return _STYLE.sub(lambda tag: _PAINT.sub(lambda colour: self.themed(colour[0]), tag[0]), svg)

    def dark_rule(self) -> str:
        stand_ins = "".join(f" --c{colour[1:]}: {on_dark(colour)};" for colour in sorted(self.used))
        own = f"--paper: {BACKGROUND}; --ink: {INK};"
        return f"@media screen and (prefers-color-scheme: dark) {{ body.bothways {{ {own}{stand_ins} }} }}\n"


def on_dark(colour: str) -> str:
    """A grey trades light for dark. Any other colour keeps its hue, with as much white as it needs to stand out."""
    own, background = _channels(colour), _channels(BACKGROUND)
    if max(own) - min(own) < _GREY_SPREAD:
        return _written(_mixed(_channels(INK), background, sum(own) / 3))
    tints = (_mixed(own, (1.0, 1.0, 1.0), step / 20) for step in range(21))
    least = _LEAST_CONTRAST * (_luminance(background) + 0.05) - 0.05
    return next(tint for tint in map(_written, tints) if _luminance(_channels(tint)) >= least)


def ramp(stops: Sequence[str], count: int) -> list[str]:
    """Evenly spaced colours, from the first stop to the last."""
    colours = []
    for index in range(count):
        place = index * (len(stops) - 1) / max(count - 1, 1)
        below = min(int(place), len(stops) - 2)
        colours.append(_written(_mixed(_channels(stops[below]), _channels(stops[below + 1]), place - below)))
    return colours


def _channels(colour: str) -> Channels:
    return tuple(value / 255 for value in bytes.fromhex(colour[1:]))


def _written(channels: Channels) -> str:
    return "#" + bytes(round(255 * value) for value in channels).hex()


def _mixed(start: Channels, end: Channels, share: float) -> Channels:
    return tuple(one + share * (other - one) for one, other in zip(start, end, strict=True))


def _luminance(channels: Channels) -> float:
    red, green, blue = (value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
