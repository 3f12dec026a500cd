"""Draws of the group effects given the data, and the checks that rest on them.

Residuals at the effects' modes are too small, and the modes are not normal, even where the model is right. But if
the effects are drawn from their distribution given the data, effects and data together are a draw from the model
(Waagepetersen, 2006). The effects are then normal, and the rows independent given them, so the usual checks hold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from scipy.stats import shapiro

from bothways.arrays import Floats
from bothways.checks.dispersion import dispersion, is_overdispersed
from bothways.checks.fitted import FittedEffects, UnavailableError
from bothways.checks.residual_checks import NEAR_NORMAL
from bothways.design.design import Design
from bothways.design.observations import Observations
from bothways.design.sample import spread_sample
from bothways.families import Family
from bothways.model.grouped import GroupColumns
from bothways.model.likelihood import Likelihood
from bothways.results.criticism import SIGNIFICANCE, Check, EffectQuantiles

_GRID = np.sinh(np.linspace(-3.2, 3.2, 41))  # in conditional sds: close together near the mode, and out to 12
_NEWTON_STEPS = 4
_CELLS_AT_ONCE = 1 << 15
_SWEEPS = 12
_MOST_CELLS = 300_000_000
_MOST_DRAWS, _CELLS_FOR_DRAWS = 25, 30_000_000
_CELLS_OF_CHECKS = 20  # for each row examined and pair of coefficients
_LEAST_LEVELS, _MOST_LEVELS = 8, 5000
_LEAST_SD = 1e-3
_MOST_POINTS = 60


@dataclass(frozen=True)
class _Rows:
    family: Family
    y: Floats
    weights: Floats

    def step(self, eta: Floats, own: GroupColumns, slope: Floats, now: Floats, uniform: Floats) -> Floats:
        """A new value for each level's standard normal effect, which is `now` and moves eta by `slope`.

        It inverts the distribution function on a grid. Unlike accepting or rejecting, that is continuous in the
        estimates, so rounding on another machine cannot lead to another draw.
        """

        def eta_at(values: Floats) -> Floats:
            return (eta + slope * (values - now).take(own.codes, axis=-1))[..., None, :]

        mode = now
        for _ in range(_NEWTON_STEPS):
            there = eta_at(mode)
            curvature = np.maximum(self.family.curvature(self.y, there)[0, 0], 0)
            precision = 1 + own.sums(self.weights * slope**2 * curvature)
            score = own.sums(self.weights * slope * self.family.score(self.y, there)[0]) - mode
            longest = 2 / max(np.abs(slope).max(), 1e-300)
            mode = mode + np.clip(score / precision, -longest, longest)
        grid = mode + _GRID[:, None] / np.sqrt(precision)
        parts = np.array_split(grid, min(len(grid) * len(eta) // _CELLS_AT_ONCE + 1, len(grid)))
        logs = np.vstack([own.sums(self.weights * self.family.log_density(self.y, eta_at(at))) for at in parts])
        logs = np.nan_to_num(logs, nan=-np.inf) - grid**2 / 2
        heights = np.exp(logs - logs.max(axis=0))
        masses = np.diff(grid, axis=0) * (heights[1:] + heights[:-1])
        ends = np.cumsum(masses, axis=0)
        shares = np.clip((uniform * ends[-1] - ends + masses) / np.maximum(masses, 1e-300), 0, 1)
        return grid[0] + np.sum(shares * np.diff(grid, axis=0), axis=0)


def affordable_draws(design: Design, examined: int) -> int:
    """An odd number, so that a check has a middle result."""
    count = sum(len(grouping.effects) for grouping in design.groupings)
    sweeps = 1 if count == 1 else _SWEEPS
    cells = design.rows * count * sweeps * len(_GRID) + _CELLS_OF_CHECKS * examined * len(design.names) ** 2
    draws = min(_MOST_DRAWS, _CELLS_FOR_DRAWS // cells)
    return draws if draws % 2 else max(draws - 1, 1)


def middle_results(draws: Sequence[Sequence[Check]]) -> tuple[Check, ...]:
    """Each check at the draw that is the median for it, so that one unlucky draw decides nothing."""
    by_name: dict[str, list[Check]] = {}
    for checks in draws:
        for check in checks:
            by_name.setdefault(check.name, []).append(check)

    def severity(check: Check) -> tuple[bool, float]:
        return check.failed, -np.inf if check.p_value is None else -check.p_value

    return tuple(sorted(own, key=severity)[len(own) // 2] for own in by_name.values())


def with_drawn_effects(estimate: FittedEffects, rng: np.random.Generator) -> FittedEffects:
    """By Gibbs sampling from the estimate's own effects. With a single effect, one sweep is exact."""
    model, parameters, design = estimate.model, estimate.parameters, estimate.model.design
    groupings = [GroupColumns.of(design, index) for index in range(len(design.groupings))]
    count = sum(own.size for own in groupings)
    sweeps = min(_SWEEPS, _MOST_CELLS // (design.rows * count * len(_GRID)))
    if sweeps < min(count, 3):
        raise UnavailableError("it would take too long with so many rows and group terms")
    every = Observations(design, np.arange(design.rows))
    family = model.family_at(parameters, every)
    rows = _Rows(family, family.encode(every.y, 1), design.vector("weights", 1.0))
    eta = _eta(estimate)
    roots = [_symmetric_root(factor[0]) for factor in parameters.factors]
    standard = [own[0] @ np.linalg.pinv(root, 1e-6) for own, root in zip(parameters.effects, roots, strict=True)]
    for _ in range(1 if count == 1 else sweeps):
        for own, root, values in zip(groupings, roots, standard, strict=True):
            for index, slope in enumerate(root @ own.columns):
                drawn = rows.step(eta, own, slope, values[:, index], rng.random(own.levels))
                eta += slope * (drawn - values[:, index])[own.codes]
                values[:, index] = drawn
    effects = [(values @ root)[None] for values, root in zip(standard, roots, strict=True)]
    return estimate.at(replace(parameters, effects=tuple(effects)))


def _symmetric_root(factor: Floats) -> Floats:
    """Of the covariance. It is unique, as the factor's signs are not."""
    axes, sizes, _ = np.linalg.svd(factor)
    return axes * sizes @ axes.T


def _eta(estimate: FittedEffects) -> Floats:
    return np.concatenate(
        [estimate.conditional(rows)[1][0, 0] for rows in Observations.every_row(estimate.model.design)]
    )


def overdispersion(drawn: FittedEffects) -> Iterator[Check]:
    """Pearson's test with the effects as an offset, in a family whose mean fixes its variance."""
    model, design = drawn.model, drawn.model.design
    if model.family.parameters:
        return
    y, weights = model.family.encode(design.store.read("y"), 1), design.vector("weights", 1.0)
    held = Likelihood(model.family, np.zeros((design.rows, 1)), y, _eta(drawn), weights, 1, np.zeros(1), np.eye(1), 1.0)
    statistics, _ = dispersion(model, held, np.zeros(1))
    ratio, p_value = statistics.get("dispersion"), statistics.get("dispersion_p_value")
    if ratio is not None and p_value is not None:
        yield Check("overdispersion", is_overdispersed(ratio, p_value), ratio, p_value)


def _standardised(drawn: FittedEffects) -> Iterator[tuple[str, Floats]]:
    """Each printed effect over its sd, unless that is zero or its levels are few."""
    design, parameters = drawn.model.design, drawn.parameters
    for index, grouping in enumerate(design.groupings):
        to_printed = design.store.read(f"grouping{index}.to_printed")
        sds = np.linalg.norm(to_printed @ parameters.factors[index][0], axis=1)
        effects = to_printed @ parameters.effects[index][0].T
        for name, values, sd, row in zip(grouping.effects, effects, sds, to_printed, strict=True):
            if len(values) >= _LEAST_LEVELS and sd > _LEAST_SD * np.linalg.norm(row):
                yield f"{name}|{grouping.name}", values[spread_sample(len(values), _MOST_LEVELS)] / sd


def normality(drawn: FittedEffects) -> Check:
    """Shapiro and Wilk's test of each effect; Bonferroni over them all."""
    found = {name: shapiro(values) for name, values in _standardised(drawn)}
    if not found:
        raise UnavailableError(f"no grouping has {_LEAST_LEVELS} levels and a variance above zero")
    name = min(found, key=lambda own: found[own].pvalue)
    statistic, least = map(float, found[name])
    p_value = min(least * len(found), 1.0)
    return Check("group_normality", p_value < SIGNIFICANCE and statistic < NEAR_NORMAL, statistic, p_value, name)


def quantiles(drawn: FittedEffects) -> Iterator[EffectQuantiles]:
    for name, values in _standardised(drawn):
        ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
        scores = ndtri((ranks + 0.625) / (len(values) + 0.25))
        yield EffectQuantiles(name, tuple(scores.tolist()), tuple(np.sort(values)[ranks].tolist()))
