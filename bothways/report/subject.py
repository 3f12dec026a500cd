"""One analysis with its fits, as every part of its section sees it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

from bothways.arrays import Floats
from bothways.config.catalogue import Method
from bothways.config.schema import Analysis
from bothways.design.design import Design
from bothways.families.base import SYMBOLS
from bothways.report import digits
from bothways.report.labels import Wording
from bothways.report.view import Cell, Line, Span, line
from bothways.results import Estimate, Fit, Sketch
from bothways.results.sketch import density_curve, sketched

_SPARE_COLOURS = ("#cc79a7", "#777777", "#661100", "#6699cc", "#aa4499", "#ddcc77")

Key = tuple[str, str, str]


@dataclass(frozen=True)
class Subject:
    name: str
    analysis: Analysis
    design: Design
    fits: Sequence[Fit]
    level: float

    @property
    def percent(self) -> str:
        return digits.percent(self.level)

    @property
    def heading(self) -> str:
        analysis = self.analysis
        if analysis.title and analysis.by is not None:
            return f"{analysis.title} ({self.label(analysis.by)}: {analysis.by_level})"
        return analysis.title or self.name

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.analysis, self.design)

    def label(self, column: str) -> str:
        """What readers call a column, or an expression of the formula."""
        return self.wording.label(column)

    def unit(self, column: str) -> str:
        """Empty if none is given."""
        return self.wording.unit(column)

    @cached_property
    def methods(self) -> dict[str, Method]:
        """By the fit's label."""
        return {fit.label: self.analysis.method(fit.label) for fit in self.fits}

    @cached_property
    def colours(self) -> dict[str, str]:
        """A method keeps its colour in every analysis. A second fit by the same method takes a spare one."""
        unused = {fit.method: self.methods[fit.label].colour for fit in self.fits}
        spare = cycle(_SPARE_COLOURS)
        own_name_first = sorted(self.fits, key=lambda fit: fit.label != fit.method)
        return {fit.label: unused.pop(fit.method, "") or next(spare) for fit in own_name_first}

    @cached_property
    def estimates(self) -> dict[Key, dict[str, Estimate]]:
        """For each quantity, what each fit says of it."""
        found: dict[Key, dict[str, Estimate]] = {}
        for fit in self.fits:
            for estimate in fit.estimates:
                found.setdefault(estimate.key, {})[fit.label] = estimate
        return found

    @cached_property
    def sketches(self) -> dict[str, Sketch]:
        """For each fit that has draws, or had them."""
        fits = (sketched(fit, self.level) for fit in self.fits)
        return {fit.label: fit.sketch for fit in fits if fit.sketch}

    def density(self, fit: Fit, index: int) -> tuple[Floats, Floats]:
        """A grid, and on it the posterior density of the parameter at this index of `fit.estimates`."""
        return density_curve(self.sketches[fit.label].marginals[index])

    def sampled(self, fit: Fit) -> Sequence[Estimate]:
        """The parameters that have draws."""
        return fit.estimates[: len(self.sketches[fit.label].marginals)]

    @property
    def parameters(self) -> list[Key]:
        """The coefficients, and then the auxiliary terms."""
        return [key for role in ("coefficient", "auxiliary") for key in self.estimates if key[0] == role]

    @property
    def coefficients(self) -> list[Key]:
        return [key for key in self.estimates if key[0] == "coefficient"]

    def plotted(self, keys: list[Key], most: int) -> tuple[list[Key], str]:
        """Those that get a panel, and a sentence on any left out."""
        keys = [
            key
            for key in keys
            if key[::2] != ("auxiliary", "sigma2")
            and any(e.lower is not None or e.estimate is not None for e in self.estimates[key].values())
        ]
        if len(keys) <= most:
            return keys, ""
        return keys[:most], f" Only the first {most} of {len(keys):,} are drawn."

    def place(self, estimate: Estimate) -> int | None:
        """The last digit worth printing: the third of the sd, or the fourth where another fit's sd calls for it."""
        places = [_own_place(other) for other in self.estimates[estimate.key].values()]
        finest, own = min((place for place in places if place is not None), default=None), _own_place(estimate)
        return finest if own is None or finest is None else max(finest, own - 1)

    def rounded(self, e: Estimate) -> digits.Interval:
        """The estimate and its interval, as every table and sentence prints them."""
        return digits.interval(e.estimate, e.lower, e.upper, self.place(e), (e.mcse_lower, e.mcse_upper))

    def tag(self, fit: Fit) -> Span:
        return Span(title(fit), "fit", self.colours[fit.label])

    def cell(self, fit: Fit, rows: int = 1) -> Cell:
        return Cell(title(fit), colour=self.colours[fit.label], rows=rows)

    def legend(self, fits: Iterable[Fit]) -> Line:
        return line(*map(self.tag, fits))


def _own_place(e: Estimate) -> int | None:
    return None if e.lower is None or e.upper is None else digits.place_of(e.sd or (e.upper - e.lower) / 4)


def side(e: Estimate) -> int:
    """1 for an interval above zero, -1 for one below, and 0 for one that includes it."""
    return ((e.lower or 0) > 0) - ((e.upper or 0) < 0)


def title(fit: Fit) -> str:
    """A fit that failed carries the fact wherever its numbers appear."""
    return f"{fit.label} (not converged)" if fit.status == "not_converged" else fit.label


def quantity(key: Key) -> str:
    role, _, term = key
    return SYMBOLS.get(term, term) if role == "auxiliary" else Estimate(*key).label
