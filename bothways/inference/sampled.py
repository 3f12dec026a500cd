"""Kernel -> Fit, for every method that samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.data.design import NewRows
from bothways.errors import listing
from bothways.inference import tabulate
from bothways.inference.finish import finish
from bothways.inference.request import Request
from bothways.inference.solution import Draws, summary
from bothways.records import Fit, PriorUsed, Sampler
from bothways.sampling.driver import Chains, Kernel, run_chains
from bothways.sampling.independence import IndependenceKernel

_CURVE_DRAWS = 4000
_DRAWS_AT_ONCE = 2_000_000
# Spare draws, for each effective one asked for: at most so many, of so many quantities, over so many cells in all.
_MOST_SPARE, _SPARE_QUANTITIES, _SPARE_CELLS = 4.0, 16, 4000

Unpack = Callable[[Floats], tuple[Floats, Floats]]
"""States -> the solution's parameters, and the auxiliary terms. All are (quantity, chain, step)."""
Predict = Callable[[NewRows, Draws, Floats, bool], tuple[tabulate.Columns, tabulate.Columns]]
"""(rows, the solution, the auxiliary terms, with Monte Carlo errors) -> the mean and a new observation."""


@dataclass
class Sampling:
    """Runs kernels on one posterior, and makes a Fit of the last run."""

    request: Request
    unpack: Unpack
    auxiliary: Sequence[tabulate.Key]
    """`sigma` comes first, if the model has it."""

    def run(self, kernel: Kernel) -> Chains:
        options, width = self.request.options, len(self.to_printed) + len(self.auxiliary)
        return run_chains(
            kernel, self._reported, options.ess or 0, options.max_draws, width, self._spare(kernel, width)
        )

    def _spare(self, kernel: Kernel, width: int) -> float:
        """Further draws steady the printed digits. They are cheap in a small model, if each costs one density."""
        design = self.request.design
        if self.request.frugal or design.groupings or not isinstance(kernel, IndependenceKernel):
            return 0.0
        return min(_MOST_SPARE, _SPARE_QUANTITIES / width, _SPARE_CELLS / (design.rows * len(design.outcomes)))

    @property
    def to_printed(self) -> Floats:
        return np.kron(np.eye(len(self.request.design.outcomes)), self.request.reduction.to_printed)

    def _reported(self, states: Floats) -> Floats:
        self.values, self.auxiliary_values = self.unpack(states)
        coefficients = np.tensordot(self.to_printed, self.values[: len(self.to_printed)], 1)
        return np.concatenate([coefficients, self.auxiliary_values])

    def fit(
        self,
        chains: Chains,
        prior: PriorUsed,
        predict: Predict,
        notes: Sequence[str] = (),
        moment_limits: tuple[float, float] = (np.inf, np.inf),
        **fields: Any,
    ) -> Fit:
        """`moment_limits` are the orders from which the coefficients and sigma have no moments."""
        request, design, kernel, count = self.request, self.request.design, chains.kernel, chains.reported[0].size
        keys = [*tabulate.coefficient_keys(design), *self.auxiliary]
        limits = np.r_[np.full(len(self.to_printed), moment_limits[0]), np.full(len(self.auxiliary), np.inf)]
        has_sigma = design.family == "gaussian"
        if has_sigma:
            limits[len(self.to_printed) :][:2] = moment_limits[1], moment_limits[1] / 2
        sigma = self.auxiliary_values[0] if has_sigma else None
        solution = Draws(self.values, sigma, request.level, request.rng, moment_limits[0])

        def predictor(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
            some = (..., slice(None, None, 1 if errors else max(count // _CURVE_DRAWS, 1)))
            thinned = replace(solution, values=self.values[some], sigma=None if sigma is None else sigma[some])
            return predict(rows, thinned, self.auxiliary_values[some], errors)

        if chains.failures:
            failure = f"The sampler did not converge in {count:,} draws: {listing(chains.failures)}."
            notes = [f"{failure} Do not rely on its numbers. Raise max_draws, lower ess, or tighten the prior.", *notes]
        target, rates = request.options.ess or 0, (kernel.acceptance, kernel.divergences)
        fit = Fit(
            "credible",
            tabulate.estimates(
                keys, summary(chains.reported, request.level, limits, not request.frugal) | chains.diagnostics
            ),
            "not_converged" if chains.failures else "ok",
            **tabulate.predictions(design, predictor, max(_DRAWS_AT_ONCE // (count * len(design.outcomes)), 1)),
            statistics={"n": design.n, **fields},
            prior=prior,
            sampler=Sampler(kernel.name, kernel.chains, count, kernel.warmup, target, chains.cap, *rates),
            notes=tuple(notes),
            draws=chains.reported,
        )
        return finish(request, fit, solution)


def predict_gaussian(
    rows: NewRows, draws: Draws, auxiliary: Floats, errors: bool
) -> tuple[tabulate.Columns, tabulate.Columns]:
    mean = np.tensordot(rows.x, draws.values, 1) + rows.offset[:, None, None]
    return draws.bands(mean, draws.with_noise(mean, rows.precision[:, None, None] ** -0.5), errors)
