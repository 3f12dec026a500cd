"""New censored times: events from the fitted model, and ends of follow-up like those in the data."""

import numpy as np

from bothways.arrays import Floats
from bothways.design.kaplan_meier import KaplanMeier, Spells
from bothways.families.support import Times
from bothways.model.model import Model
from bothways.model.risk_sets import RiskSets


class Censoring:
    def __init__(self, model: Model, eta: Floats) -> None:
        """`model` has the observed response, and one observation in each row."""
        self.spells = Spells.of(model.design)
        self.ends = KaplanMeier.of(self.spells.reversed())
        self.sets = RiskSets.of(model.design) if model.outline.has("baseline hazard") else None
        if self.sets is not None:
            totals = self.sets.sums(np.exp(eta.reshape(-1, 1)))
            self.baseline = self.sets.running(self.sets.by_moment(1 / totals))[:, 0]

    def applied(self, drawn: Floats, rng: np.random.Generator) -> Floats:
        """A censored row keeps its end. Any other draws one from those after its event (Davison and Hinkley, 1997)."""
        times = drawn if self.sets is None else self._from_baseline(self.sets, drawn)
        spells, ends = self.spells, self.ends
        left = ends.before(spells.stop) * rng.random(len(times))
        # The study ends at its longest time, unless no row was censored at all.
        last = spells.stop.max() if len(ends.times) or self.sets is not None else np.inf
        later = np.r_[ends.times, last][np.searchsorted(-ends.survival, -left)]
        limits = np.where(spells.is_event, later, spells.stop)
        return Times.pack(np.minimum(times, limits), times <= limits)

    def _from_baseline(self, sets: RiskSets, hazards: Floats) -> Floats:
        """The times at which the cumulative baseline hazard, joined up between its steps, reaches these values."""
        times = np.empty(len(hazards))
        order = np.argsort(sets.strata, kind="stable")
        for stratum, rows in enumerate(np.split(order, np.flatnonzero(np.diff(sets.strata[order])) + 1)):
            own = slice(*sets.bounds[stratum : stratum + 2])
            times[rows] = np.interp(
                hazards[rows], np.r_[0, self.baseline[own]], np.r_[0, sets.times[own]], right=np.inf
            )
        return times
