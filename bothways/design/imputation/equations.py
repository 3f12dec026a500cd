"""One of the chained equations: the model of an incomplete column, and the step that imputes it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.design.imputation.continuum import Continuum
from bothways.design.imputation.gaps import Gap
from bothways.design.imputation.groupings import Groups
from bothways.design.imputation.matching import match, neighbours
from bothways.design.imputation.predictive import Predictive
from bothways.design.imputation.quadratic import Effect
from bothways.design.imputation.regression import Generalised, Linear
from bothways.design.imputation.substantive import Substantive, with_group_means
from bothways.design.imputation.terms import Candidates, Terms
from bothways.families import Family
from bothways.families.support import Classes
from bothways.formula.syntax import Node
from bothways.formula.values import as_numbers

_CANDIDATES = 20
_COMMON = 0.1  # of the rows, for a value such as a count of zero that is kept as it is
_MOST_CELLS = 1 << 18
_OUTSIDE_SUBSET = -1e9  # a log weight; finite, as the subset may hold for no candidate at all


@dataclass(frozen=True)
class Target:
    """What a column's model predicts: a number or a class, for each of its distinct values."""

    values: Floats
    family: Family | None = None
    """Of classes."""
    continuum: Continuum | None = None
    """Of numbers that need not be observed ones."""

    @property
    def method(self) -> str:
        if self.continuum is not None:
            return "linear regression with smoothed residuals"
        return "predictive mean matching" if self.family is None else f"{self.family.title} regression"


class Equation:
    """Its units are the rows or, for a column that is constant within groups, the groups."""

    def __init__(
        self,
        gap: Gap,
        target: Target,
        terms: Terms,
        substantive: Substantive,
        groupings: list[Groups],
        compatible: bool,
        conditions: list[Node],
    ) -> None:
        self.gap = gap
        self.target = target
        self.terms = terms
        self.substantive = substantive
        self.compatible = compatible
        self.known = gap.known()
        self.observed = np.flatnonzero(self.known >= 0)
        self.recipients = np.flatnonzero(self.known < 0)
        self.rows = np.flatnonzero(self.known[gap.units] < 0)
        self.recipient_of_row = np.searchsorted(self.recipients, gap.units[self.rows])
        self.examples = gap.units if gap.per is None else gap.per.examples
        self.others = np.setdiff1d(np.arange(len(terms.x)), terms.made_from[gap.name], assume_unique=True)
        self.groupings = groupings
        if (per := gap.per) is not None:
            outer = (groups for groups in groupings if groups is not per and per.lie_within(groups))
            self.groupings = [Groups(groups.name, groups.codes[per.examples]) for groups in outer]
        family = target.family
        self.means = len(target.values) - 1 if family and isinstance(family.support, Classes) else 1
        effects = [Effect(groups, predictor=index) for groups in self.groupings for index in range(self.means)]
        self.model = Linear(effects) if family is None else Generalised(family, effects, self.means)
        self.weights = np.ones(len(self.known)) if compatible else (self.known >= 0).astype(float)
        self.conditions = conditions
        self.predictive = None
        if target.continuum is not None:
            terms.release(gap.name)
            self.predictive = Predictive(target.continuum, self.groupings, self.observed, self.recipients)

    def impute(self, response: Floats, is_indicator: Mask, rng: np.random.Generator) -> None:
        """`response` has the columns by which the response predicts, unless its likelihood does."""
        name = self.gap.name
        x, indicators = self.terms.x[self.others], self.terms.is_indicator[self.others]
        if not self.compatible:
            x, indicators = np.concatenate([x, response]), np.concatenate([indicators, is_indicator])
        if self.gap.per is not None:
            x = self.gap.per.means(x)
        x, indicators = with_group_means(x, indicators, self.groupings)
        if self.predictive is None:
            chosen = self._donors(x, indicators, rng)
        else:
            numbers = self.terms.numbers[name][self.examples]
            candidates, log_weights = self.predictive.candidates(x, indicators, numbers, rng)
            chosen = self._choose(candidates, log_weights + self._selected(candidates), rng)
        self.terms.impute(name, self.rows, chosen[self.recipient_of_row])

    def _selected(self, candidates: Floats) -> Floats:
        """Log weights that keep the values within the analysis's subset."""
        log_weights = np.zeros(candidates.shape)
        for condition in self.conditions:
            rows = np.tile(self.examples[self.recipients], len(candidates))
            truth, _ = self.terms.evaluate(condition, self.gap.name, rows, candidates.ravel())
            log_weights[as_numbers(truth).reshape(candidates.shape) != 1] += _OUTSIDE_SUBSET
        return log_weights

    def _donors(self, x: Floats, indicators: Mask, rng: np.random.Generator) -> Integers:
        donors = self.terms.donors[self.gap.name][self.examples]
        y = self.target.values[self.gap.ranks[donors]]
        family = self.target.family
        self.model.draw(x, indicators, y[None] if family is None else family.encode(y, self.means), self.weights, rng)
        return self._number(y, donors, rng) if family is None else self._class(rng)

    def _class(self, rng: np.random.Generator) -> Integers:
        shape = len(self.target.values), len(self.recipients)
        family, means = self.model.at(np.tile(self.model.eta[:, self.recipients], shape[0]))
        each_class = family.encode(np.repeat(self.target.values, shape[1]), self.means)
        log_weights = family.log_density(each_class, means).reshape(shape)
        return self._choose(np.broadcast_to(self.gap.examples[:, None], shape), log_weights, rng)

    def _number(self, y: Floats, donors: Integers, rng: np.random.Generator) -> Integers:
        fitted, predicted = self.model.fitted, self.model.eta[0, self.recipients]
        if not self.compatible:
            return self.known[self.observed[match(fitted[self.observed], predicted, rng)]]
        # The observed units alone would be a selected sample, as the response is not among the predictors here.
        near = neighbours(fitted, predicted, _CANDIDATES, rng)
        values = self.target.values
        ranks = np.searchsorted((values[1:] + values[:-1]) / 2, predicted + (y - fitted)[near])
        own_ranks = self.gap.ranks[donors][near]
        candidates = self.gap.examples[np.where(self._is_common[own_ranks], own_ranks, ranks)]
        # With the present value among them, resampling leaves the posterior invariant however few they are.
        candidates[0] = donors[self.recipients]
        return self._choose(candidates, np.zeros(candidates.shape), rng)

    @cached_property
    def _is_common(self) -> Mask:
        counts = np.bincount(self.gap.ranks[self.known[self.observed]])
        return counts > max(_COMMON * len(self.observed), 2)

    def _choose(self, candidates: Candidates, log_weights: Floats, rng: np.random.Generator) -> Candidates:
        """One of the `candidates` (candidate, recipient) for each recipient."""
        if self.compatible:
            self.substantive.draw(rng)
            stride = max(_MOST_CELLS // (len(self.rows) * len(self.terms.made_from[self.gap.name]) + 1), 1)
            for start in range(0, len(candidates), stride):
                part = slice(start, start + stride)
                by_row = candidates[part][:, self.recipient_of_row]
                log_weights[part] += self.substantive.log_likelihood(self.gap.name, self.rows, by_row, self.gap.per)
        best = np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)
        return candidates[best, np.arange(len(best))]
