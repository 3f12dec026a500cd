"""The model of the response, by whose likelihood candidate values are weighted (Bartlett et al., 2015)."""

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.config.catalogue import Outline
from bothways.design.imputation.groupings import Groups
from bothways.design.imputation.quadratic import Effect
from bothways.design.imputation.regression import Generalised, Linear
from bothways.design.imputation.terms import Candidates, Terms
from bothways.design.response import Outcome
from bothways.families import Family, family_of
from bothways.families.cox import Cox
from bothways.families.negbinomial import NegativeBinomial
from bothways.families.support import Counts, Times
from bothways.formula.terms import Formula

_CLOCK_TURNS = 3
_GROUPS_FOR_EACH_MEAN = 3


def with_group_means(x: Floats, is_indicator: Mask, groupings: list[Groups]) -> tuple[Floats, Mask]:
    """They let slopes differ within and between groups (Mundlak, 1978). A few groups' effects are free enough."""
    numerous = [groups for groups in groupings if len(groups) > _GROUPS_FOR_EACH_MEAN * len(x)]
    if not numerous:
        return x, is_indicator
    x = np.concatenate([x, *(groups.means(x[1:])[:, groups.codes] for groups in numerous)])
    return x, np.concatenate([is_indicator, np.zeros(len(x) - len(is_indicator), bool)])


class _Clock:
    """Measured in the cumulative baseline hazard of their stratum, times to an event are exponential."""

    def __init__(self, outcome: Outcome, strata: Integers) -> None:
        stop, self.is_event = Times.unpack(outcome.y)
        start = np.full(len(stop), -1.0) if outcome.start is None else outcome.start
        times, ranks = np.unique(np.r_[start, stop], return_inverse=True)
        self.start, self.stop = np.split(np.unique(np.tile(strata, 2) * len(times) + ranks, return_inverse=True)[1], 2)
        self.events = np.bincount(self.stop, self.is_event)

    def draw(self, eta: Floats, rng: np.random.Generator) -> Floats:
        """About Breslow's estimate, which at eta = 0 is that of Nelson and Aalen."""
        risk, size = np.exp(eta), len(self.events)
        at_risk = np.cumsum((np.bincount(self.stop, risk, size) - np.bincount(self.start, risk, size))[::-1])[::-1]
        hazard = np.cumsum(rng.standard_gamma(self.events) / np.maximum(at_risk, risk.min()))
        return np.array([hazard[self.stop] - hazard[self.start], self.is_event])


def _working_family(outline: Outline, outcome: Outcome) -> Family:
    """The analysis's own, or a wider one where that would claim to know too much."""
    family = family_of(outline.family, outline.link).over(outcome.response.classes)
    if outline.has("censored") and not outline.submodels:
        return Cox()
    if isinstance(family.support, Counts) and not family.parameters:
        return NegativeBinomial()
    return family


class Substantive:
    def __init__(
        self,
        outline: Outline,
        formula: Formula,
        outcome: Outcome,
        precision: Floats | None,
        terms: Terms,
        groupings: list[Groups],
        strata: Integers,
    ) -> None:
        self.terms = terms
        self.trusted: Mask = np.full(len(outcome.y), True)
        """The rows that the model is fitted to."""
        self.fixed = [groups for groups in groupings if groups.is_fixed]
        self.family = _working_family(outline, outcome)
        self.means = len(outcome.response.classes) - 1 if outline.has("classes") else 1
        self.clock = _Clock(outcome, strata) if isinstance(self.family, Cox) else None
        y = (outcome.y - outcome.y.mean()) / outcome.y.std() if outline.linear else outcome.y
        self.y = self.family.encode(y, self.means)
        self.weights = np.ones(len(y)) if precision is None else precision / precision.mean()
        if outcome.trials is not None:
            self.weights = outcome.trials
        effects = [
            Effect(groups, column, predictor)
            for groups in groupings
            for column in (0, *terms.indices(groups.slopes).tolist())
            for predictor in range(self.means)
        ]
        modelled = [name for name, own in formula.submodels if own.terms]
        self.model: Linear | Generalised = Generalised(self.family, effects, self.means, modelled)
        if outline.has("normal errors"):
            self.model = Linear(effects)

    def draw(self, rng: np.random.Generator, counted: Mask | None = None) -> None:
        x, is_indicator = with_group_means(self.terms.x, self.terms.is_indicator, self.fixed)
        weights = self.weights * (self.trusted if counted is None else self.trusted & counted)
        for _ in range(_CLOCK_TURNS if self.clock else 1):
            if self.clock:
                self.y = self.clock.draw(self.model.eta[0] if self.model.eta.size else np.zeros(len(weights)), rng)
            self.model.draw(x, is_indicator, self.y, weights, rng)

    def log_likelihood(self, name: str, rows: Integers, candidates: Candidates, per: Groups | None) -> Floats:
        """(candidate, unit), if the `rows` had these `candidates` (candidate, row) for a column constant `per`."""
        columns = self.terms.made_from[name]
        repeated = np.tile(rows, len(candidates))
        change, is_defined = self.terms.given(name, repeated, candidates.ravel())
        change -= np.tile(self.terms.x[columns[:, None], rows], len(candidates))
        eta = self.model.eta.take(repeated, axis=1) + self.model.slopes()[:, columns] @ change
        for effect in self.model.effects:
            for own in change[columns == effect.column]:
                eta[effect.predictor] += own * effect.values[effect.groups.codes[repeated]]
        y, weights = self.y.take(repeated, axis=1), self.weights[repeated]
        family, means = self.model.at(eta)
        with np.errstate(all="ignore"):
            each = family.log_density(y, means) * weights
        each = np.where(is_defined & ~np.isnan(each), each, -np.inf).reshape(candidates.shape)
        if per is None:
            return each
        units, codes = np.unique(per.codes[rows], return_inverse=True)
        totals = Groups(per.name, codes).sums
        total = totals(each)
        # A group's own intercept would hold it to its present value, so that is integrated out.
        for effect in self.model.effects:
            if effect.groups is per and effect.column == 0 and self.means == 1:
                score = totals((family.score(y, means)[0] * weights).reshape(candidates.shape))
                curvature = totals((family.curvature(y, means)[0, 0] * weights).reshape(candidates.shape))
                precision = np.maximum(curvature, 0.0) + effect.sd**-2
                total += ((score - effect.values[units] / effect.sd**2) ** 2 / precision - np.log(precision)) / 2
        return total
