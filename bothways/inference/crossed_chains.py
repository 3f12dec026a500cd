"""Collapsed Gibbs sampling of a linear mixed model with large groupings. docs/sampling.md describes it.

It follows Papaspiliopoulos, Roberts and Zanella (2020) in drawing each grouping jointly with the coefficients. Points
are the variance parameters and then log sigma, as in `MarginalPosterior`.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from bothways import progress
from bothways.arrays import Floats
from bothways.inference.chain_priors import FixedPrior, MovingPrior
from bothways.inference.group_draws import unmixed
from bothways.model import groups
from bothways.model.grouped import GroupColumns
from bothways.model.mixed import MixedSystem
from bothways.model.nests import Equations, Nest, nested_runs
from bothways.model.slow_directions import Directions, slow_directions
from bothways.numerics import diagnostics
from bothways.numerics.gaussian_block import GaussianBlock
from bothways.numerics.independence import fitted_shape
from bothways.numerics.metropolis import Metropolis, Move
from bothways.numerics.scales import accepts
from bothways.numerics.thinning import ThinnedDraws

_CHAINS = 16
_MOST_CLIMBS = 12
_WINDOWS = (8, 16, 32, 64, 128, 256)  # of warm-up, in sweeps
_SEARCHED_WINDOWS = (8, 64, 128)
_LEAST_JUDGED, _SETTLED_RHAT = 32, 1.1
_LEVELS_TO_A_COEFFICIENT = 20  # with fewer, the coefficients hold a grouping's sd in place
_CELLS_AT_ONCE = 1 << 18
_SUSPECTS = 30


def sweep_cost(system: MixedSystem) -> float:
    """For one chain, in rough microseconds. It follows from sizes, since a clock would vary the results."""
    k, total = system.coordinates.size, 50 + system.products.zz.nnz / 1000
    for levels, p in system.shapes:
        eliminations = 1 if levels >= _LEVELS_TO_A_COEFFICIENT * k else 5
        total += levels * p * (p * (p + 1) / 50 + eliminations * k * (k + 75) / 25_000)
    return float(total)


class CrossedKernel:
    """Its states are theta, the point and any hyperparameters. It keeps some draws of the effects itself."""

    name = "Collapsed Gibbs"
    chains = _CHAINS
    stride = 32
    default_cap = 400_000
    acceptance = None
    divergences = None
    rescales = False
    """Warm-up turns it on if the chains are slow to agree."""

    def __init__(
        self, system: MixedSystem, start: Floats, numbers: int, budget: float, rng: np.random.Generator
    ) -> None:
        """About so many `numbers` of the effects are kept. Warm-up ends early if a draw must cost over `budget`."""
        self.plain_cost = sweep_cost(system)
        self.coordinates = coordinates = system.coordinates
        self.design, self.prior = coordinates.model.design, coordinates.model.normal_prior
        self.products, self.rng = system.products, rng
        columns = [GroupColumns.of(self.design, index) for index in range(len(self.design.groupings))]
        self.nests = [Nest(self.products, columns, run) for run in nested_runs(columns)]
        self.updates = [self._updates(nest, len(start) - 1) for nest in self.nests]
        self.directions: Directions | None = None
        self.theta = slice(len(self.products.zx), -1)
        self.priors = self.unit_prior = FixedPrior(coordinates.prior_gram[None])
        if coordinates.scaled_prior:
            self.priors = MovingPrior.start(coordinates.scaled_prior, self.chains, rng)
        self.head, self.warmup, self.draws_per_ess = coordinates.size + len(start), 0, np.inf
        self.dimension = self.head + len(self.prior.hyperparameters)
        self.points = start[None].copy()
        self.normal = np.r_[np.zeros(len(self.products.zx) + coordinates.size), -1.0][None]
        with np.errstate(all="ignore"):
            self._warm_up(budget)
        self.kept = ThinnedDraws(np.c_[self.normal[:, :-1], self.points], numbers)

    @property
    def cost(self) -> float:
        """As `sweep_cost`, with what warm-up has added to a sweep."""
        directions = len(self.directions.vectors) if self.directions else 0
        return self.plain_cost * (3 if self.rescales else 1) + directions**2 / 60

    def advance(self, steps: int) -> Floats:
        states = np.empty((steps, self.chains, self.dimension))
        for state in states:
            state[:] = self._step()
            self.kept.add(np.c_[self.normal[:, :-1], self.points])
        return states

    def with_effects(self) -> tuple[Floats, list[Floats]]:
        """Theta and the point of the kept states, chain by chain, and each grouping's effects (draw, levels, p)."""
        draws, pairs = self.kept.draws(), zip(self.products.spans, self.design.groupings, strict=True)
        effects = [draws[:, span].reshape(len(draws), len(grouping.levels), -1) for span, grouping in pairs]
        return draws[:, -self.head :], effects

    def unmixed_effects(self) -> list[str]:
        return unmixed(self.kept.rhat()[: -self.head])

    def effects_ess(self) -> float:
        """The least in the kept draws, among the effects on which the chains differ most."""
        suspects = np.argsort(self.kept.rhat()[: -self.head])[-_SUSPECTS:]
        draws = np.stack([state[:, suspects].T for state in self.kept.states], axis=2)
        return float(diagnostics.convergence(draws)["ess_bulk"].min())

    def _updates(self, nest: Nest, last: int) -> list[Metropolis]:
        """One for each grouping's variance parameters. Sigma, the `last`, moves with those of the finest."""
        blocks = list(groups.blocks(self.design))
        own = [np.r_[*(block.parameters for block in blocks if block.grouping == index)] for index in nest.groupings]
        return [Metropolis(which, self.rng) for which in (np.r_[own[0], last], *own[1:])]

    def _warm_up(self, budget: float) -> None:
        """`draws_per_ess` stays infinite if the chains never come to agree."""
        self._start()
        for window in _WINDOWS:
            progress.report("warm-up step", self.warmup)
            if window in _SEARCHED_WINDOWS:
                self._find_directions()
            states = np.array([self._step() for _ in range(window)])[window // 4 :]
            self.warmup += window
            points = states.reshape(-1, self.dimension)[:, self.coordinates.size : self.head]
            for update in chain(*self.updates):
                weights = np.full(len(points), 1 / len(points))
                update.shape = fitted_shape(points[:, update.which], weights, update.shape)
            if window < _LEAST_JUDGED:
                continue
            found = diagnostics.convergence(states.T)
            if found["rhat"].max() < _SETTLED_RHAT:
                self.draws_per_ess = 1.1 * max(len(points) / found["ess_bulk"].min(), 1.0)
                return
            self.rescales = len(self.nests) > 1
            if self.cost * window / 16 > budget:  # they would have agreed, had that many sweeps made an effective draw
                return

    def _start(self) -> None:
        """One chain climbs to the mode. All then draw effects at scattered variances, so R-hat shows any that stick."""
        for _ in range(_MOST_CLIMBS):
            before = self.points[0].copy()
            for nest, updates in zip(self.nests, self.updates, strict=True):
                self._draw(nest, self.normal, self.points, self.unit_prior, self.rng, [own.climb for own in updates])
            if all(own.is_near(before) for own in chain(*self.updates)):
                break
        self.points, self.normal = (np.repeat(own, self.chains, axis=0) for own in (self.points, self.normal))
        self._sweep_at(self.normal, self.points + self.rng.uniform(-1, 1, self.points.shape), self.rng)

    def _find_directions(self) -> None:
        """At variances on the large side, which hold the groupings together more tightly."""
        if len(self.nests) == 1:
            return
        point = np.quantile(self.points, [0.75], axis=0)

        def swept(changes: Floats) -> Floats:
            """A sweep without noise is affine in the state."""
            states = self.normal[0] + np.r_[np.zeros((1, changes.shape[1])), changes]
            self._sweep_at(states, np.repeat(point, len(states), axis=0), None)
            return states[1:] - states[0]

        along = partial(Directions, self.products)
        factors, sigma = self._relative_factors(point), np.exp(point[:, -1])
        self.directions = slow_directions(
            along, swept, factors, sigma, self.unit_prior.forms, self.normal.shape[1], self.rng
        )

    def _sweep_at(self, normal: Floats, points: Floats, rng: np.random.Generator | None) -> None:
        for nest in self.nests:
            for some in _chunks(len(normal), nest.cells):
                self._draw(nest, normal[some], points[some], self.unit_prior, rng)

    def _step(self) -> Floats:
        with np.errstate(all="ignore"):
            for nest, updates in zip(self.nests, self.updates, strict=True):
                for some in _chunks(self.chains, nest.cells):
                    normal, points = self.normal[some], self.points[some]
                    if self.rescales:
                        self._rescale(nest, normal, points)
                    self._draw(nest, normal, points, self.priors.part(some), self.rng, [own.move for own in updates])
            if self.directions:
                sigma = np.exp(self.points[:, -1])
                self.directions.move(
                    self.normal, self._relative_factors(self.points), sigma, self.priors.forms, self.rng
                )
        return np.c_[self.normal[:, self.theta], self.points, self.priors.hyperparameters(self.chains)]

    def _draw(
        self,
        nest: Nest,
        normal: Floats,
        points: Floats,
        prior: FixedPrior,
        rng: np.random.Generator | None,
        moves: Sequence[Move] = (),
    ) -> None:
        """In place: the nest's variances with its effects integrated out, and then theta and those effects.

        Without `rng` these go to their mean. No grouping holds theta after a finer one has integrated it out.
        """
        equations, uppers = nest.equations(normal), []
        for levels, move in zip_longest(nest.levels, moves):
            if move:
                holds_theta = levels >= _LEVELS_TO_A_COEFFICIENT * self.coordinates.size
                left = equations.given(normal[:, self.theta]) if holds_theta else equations
                move(partial(self._log_density, nest, left, prior), points)
            factors = self._relative_factors(points)
            equations, upper, _ = nest.eliminate(equations, factors)
            uppers.append(upper)
        sigma, shape = np.exp(points[:, -1:]), (len(normal), nest.count)
        prior.widen(equations.gram, points[:, -1])
        gram = equations.gram + sigma[:, :, None] ** 2 * prior.forms
        nest.substitute(normal, uppers, factors, gram, sigma * rng.standard_normal(shape) if rng else np.zeros(shape))
        prior.update(normal[:, self.theta], points[:, -1])

    def _rescale(self, nest: Nest, normal: Floats, points: Floats) -> None:
        """Multiplies each sd outside the nest, and its effects, by some c. The nest's own effects are integrated out.

        The misfit is quadratic in c, so the likelihood is the proposal and the prior decides.
        """
        factors, sigma = self._relative_factors(points), np.exp(points[:, -1])

        def misfit(effects: slice, c: float) -> Floats:
            scaled = normal.copy()
            scaled[:, effects] *= c
            return nest.integrate(nest.equations(scaled).given(normal[:, self.theta]), factors)[1][:, 0, 0]

        for block in (block for block in groups.blocks(self.design) if block.grouping not in nest.groupings):
            span, p = self.products.spans[block.grouping], factors[block.grouping].shape[1]
            for place in range(block.size):
                effects = slice(span.start + block.effects.start + place, span.stop, p)
                below, here, above = (misfit(effects, c) for c in (0.0, 1.0, 2.0))
                curvature = (below + above) / 2 - here
                c = 1 - (above - below) / (4 * curvature) + self.rng.normal(0, sigma) / np.sqrt(curvature)
                moved = points.copy()
                moved[:, block.parameters.start + place] += np.log(c)
                gain = groups.log_prior(self.design, moved) - groups.log_prior(self.design, points) - np.log(c)
                taken = accepts(gain, self.rng)
                points[taken] = moved[taken]
                normal[taken, effects] *= c[taken, None]

    def _log_density(self, nest: Nest, equations: Equations, prior: FixedPrior, points: Floats) -> Floats:
        """Of points (candidate, chain, parameter), with all that is in the equations integrated out."""
        points, batch = points.reshape(-1, points.shape[2]), points.shape[:2]
        factors = [factor.reshape(*batch, *factor.shape[1:]) for factor in self._relative_factors(points)]
        twice, gram = nest.integrate(equations, factors)
        log_sigma, size = points[:, -1], gram.shape[-1] - 1
        twice, gram = twice.ravel(), gram.reshape(len(points), size + 1, size + 1)
        misfit, power = gram[:, 0, 0], self.design.n + self.prior.a - size
        if size:
            block = GaussianBlock(
                gram + (np.exp(2 * log_sigma).reshape(*batch, 1, 1) * prior.forms).reshape(gram.shape)
            )
            twice, misfit = twice + block.log_pivots.sum(axis=1), block.misfit
        twice += (misfit + self.prior.b) * np.exp(-2 * log_sigma)
        total = groups.log_prior(self.design, points) - power * log_sigma - twice / 2
        return total.reshape(batch) + prior.log_density(log_sigma.reshape(batch))

    def _relative_factors(self, points: Floats) -> list[Floats]:
        scale = self.prior.used.group_scale * np.exp(-points[:, -1, None, None])
        return [scale * factor for factor in groups.factors_from(self.design, points, groups.covariance_factor)]


def _chunks(count: int, cells: int) -> list[slice]:
    size = max(_CELLS_AT_ONCE // cells, 1)
    return [slice(start, start + size) for start in range(0, count, size)]
