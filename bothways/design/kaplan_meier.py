"""The times of a censored response, and the Kaplan-Meier estimate from them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.design.design import Design
from bothways.design.survey import Clusters
from bothways.families.support import Times

_ROUNDING = 1e-9


class Spells(NamedTuple):
    """Each row is at risk after its start and up to its stop."""

    start: Floats
    """Minus infinity for a row that is at risk from the first."""
    stop: Floats
    is_event: Mask
    weights: Floats

    @classmethod
    def of(cls, design: Design) -> "Spells":
        return cls(design.vector("start", -np.inf), *Times.unpack(design.store.read("y")), design.frequency())

    def part(self, chosen: Mask) -> "Spells":
        rows = np.flatnonzero(chosen)  # a mask is several times as slow to index by
        return Spells._make(field[rows] for field in self)

    def reversed(self) -> "Spells":
        """With the end of follow-up as the event."""
        return self._replace(is_event=~self.is_event)

    def at_risk(self, times: Floats) -> Floats:
        staying = self._from(self.stop, times)
        return staying - self._from(self.start, times) if np.isfinite(self.start).any() else staying

    def _from(self, ends: Floats, times: Floats) -> Floats:
        """How many `ends` are at or after each of these rising times."""
        counts = np.bincount(np.searchsorted(times, ends, "right"), self.weights, len(times) + 1)
        return np.cumsum(counts[::-1])[::-1][1:]


@dataclass(frozen=True)
class KaplanMeier:
    times: Floats
    """Of the events."""
    survival: Floats
    log_sd: Floats
    """Greenwood's, of log survival. NaN once survival is zero."""

    @classmethod
    def of(cls, spells: Spells) -> "KaplanMeier":
        times, places = np.unique(spells.stop, return_inverse=True)
        events = np.bincount(places, spells.weights * spells.is_event, len(times))
        at_risk = np.cumsum(np.bincount(places, spells.weights)[::-1])[::-1]
        if np.isfinite(spells.start).any():
            at_risk = spells.at_risk(times)
        times, events, at_risk = times[events > 0], events[events > 0], at_risk[events > 0]
        at_risk = np.where(at_risk - events < _ROUNDING * events, events, at_risk)  # weights need not be whole
        left = np.where(at_risk > events, at_risk - events, np.nan)
        return cls(times, np.cumprod(1 - events / at_risk), np.sqrt(np.cumsum(events / (at_risk * left))))

    def design_based_log_sd(self, spells: Spells, steps: Integers, clusters: Clusters) -> Floats:
        """At some steps, from each row's influence on log survival. `clusters.of_rows` go with the spells."""
        at_risk = spells.at_risk(self.times)
        places = np.searchsorted(self.times, spells.stop, "right")
        entries = np.searchsorted(self.times, spells.start, "right")
        events = np.bincount(places, spells.weights * spells.is_event, len(self.times) + 1)[1:]
        left = np.where(self.survival > 0, at_risk - events, np.nan)
        expected = np.r_[0.0, np.cumsum(events / (at_risk * left))]
        observed = np.where(spells.is_event, np.r_[np.nan, 1 / left][places], 0.0)
        found = np.empty(len(steps))
        for index, passed in enumerate((steps + 1).tolist()):
            influence = np.where(places <= passed, observed, 0.0)
            influence -= expected[np.minimum(places, passed)] - expected[np.minimum(entries, passed)]
            found[index] = np.linalg.norm(clusters.deviations(clusters.totals(spells.weights * influence)[None]))
        return np.where(self.survival[steps] > 0, found, np.nan)

    def before(self, times: Floats) -> Floats:
        """Survival just before each time."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, times)]


def first_below_half(times: Floats, survival: Floats) -> float | None:
    """The median. As in R, a stretch at exactly one half gives its middle."""
    reached = np.flatnonzero(survival <= 0.5 + _ROUNDING)
    if not len(reached):
        return None
    below = np.flatnonzero(survival < 0.5 - _ROUNDING)
    return float(times[reached[0]] + times[below[0] if len(below) else reached[0]]) / 2
